/* The history of an image's sizes. */
#pragma once

#include "analysis/trend.h"
#include "ledger/timeline.h"

struct sizes {
	struct timeline timeline;
	struct trend private_bytes, mapped_bytes, heap_bytes, unmatched_frees;
	/* What it held when its profile began. */
	int64_t first_heap_bytes, first_private_bytes;
	int64_t peak_bytes, peak_ns, peak_noted_ns, untraced_bytes;
	struct rise heap_rise;
};

/* Called when the image's profile is turned on or off. */
void sizes_restart_profile(struct sizes *sizes);
void sizes_free(struct sizes *sizes);
