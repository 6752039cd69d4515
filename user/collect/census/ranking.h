/* Keeps the sizes and vtables that hold the most bytes, with their growth since earlier passes. */
#pragma once

#include "collect/census/heap.h"

/* Zeroed before the first pass. */
struct ranking {
	double coverage;
	int64_t comparable_since_ns; /* the first of the passes that growth is drawn from */
};

/* Fills the lists of `result`, which owns them. `last` is zeroed if there was no pass before. */
void ranking_fill(struct ranking *ranking, struct census_result *result,
		  const struct census_result *last, struct glibc_reading *heap);
