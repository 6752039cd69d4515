/* What the census has found in an image, and when the next is due. */
#pragma once

#include "snapshot/snapshot.h"

struct heap_survey {
	int64_t taken_ns; /* 0 before the first */
	const char *unavailable, *types_unavailable;
	int64_t proportional_bytes, error_bytes;
	struct resident_breakdown breakdown;
	struct heap heap;
	struct pool pool;
};

struct census_record {
	struct census *reader; /* the collector's own */
	struct heap_survey survey;
	struct {
		int64_t next_ns, held_up_ns;
		uint64_t run_ns;
		int passes_while_idle, failure;
	} pace;
};
