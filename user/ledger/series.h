/* The readings of one figure over time, in bounded room. */
#pragma once

#include "base/basics.h"

struct reading {
	int64_t time_ns, value;
};

/* Zeroed, it is empty. Older readings are thinned to the lowest of each period, so a brief burst
 * leaves no trace. A constant takes two readings; a day of changes takes about 3 KiB. */
struct series {
	struct reading *readings; /* oldest first */
	size_t count;
};

/* `time_ns` is when the figure was read. A reading that is UNKNOWN, or no newer than the last, is
 * ignored, so the same one may be offered again. */
void series_add(struct series *series, int64_t time_ns, int64_t value);
void series_clear(struct series *series);

/* UNKNOWN if it is empty. */
int64_t series_latest(const struct series *series);
/* Interpolated; before the first reading or after the last, that reading. NAN if it is empty. */
double series_at(const struct series *series, int64_t time_ns);
