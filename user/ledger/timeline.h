/* A process's sizes over its whole life, in bounded room. */
#pragma once

#include "snapshot/snapshot.h"

struct timeline {
	struct timeline_point *points;
	size_t count;
};

/* Past `most` points, the older half is thinned to the highest point of each period. */
void timeline_add(struct timeline *timeline, struct timeline_point point, size_t most);
/* Fills a process's `trend`. */
void timeline_sketch(const struct timeline *timeline, uint8_t trend[SNAPSHOT_TREND_POINTS]);
void timeline_clear(struct timeline *timeline);
