/* Merges suspects that have one cause, and finds the function that names it. */
#pragma once

#include "analysis/rules.h"
#include "analysis/verdicts.h"

#define LEAKS_MAX 3

struct leak {
	const struct frame *frame;
	const struct site *main_site; /* the fastest of its sites */
	size_t site_count;
	struct rate rate;
	double share;
	int64_t since_ns, live_bytes, resident_bytes;
	bool estimated;
};

/* How many of the site's first frames only allocate for their callers: those whose names say so,
 * and those that healthy sites reach from several places. */
size_t suspects_wrapper_frames(const struct subject *subject, size_t site);
/* The causes of the subject's suspects, the fastest first. Returns how many there are. */
size_t suspects_merge(const struct subject *subject, struct leak leaks[LEAKS_MAX]);
