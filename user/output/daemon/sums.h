/* A bounded list of sums, each known by its labels. */
#pragma once

#include "output/daemon/labels.h"

#define SUMS_MAX_ENTRIES 16

struct sum {
	char *labels;
	double value;
};

/* Zeroed, it is empty. */
struct sums {
	struct sum *entries;
	size_t count;
};

/* The sum for `labels`; once the list is full, new labels share the sum for `other`. */
double *sums_find(struct sums *sums, const char *labels, const char *other);
void sums_clear(struct sums *sums);
