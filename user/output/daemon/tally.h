/* A bounded list of sums, each known by its labels. */
#pragma once

#include "output/daemon/labels.h"

#define TALLY_MAX_ENTRIES 16

struct tally_entry {
	char *labels;
	double sum;
};

/* A zeroed tally is empty. */
struct tally {
	struct tally_entry *entries;
	size_t count;
};

/* The sum for `labels`; once the tally is full, new labels share the sum for `other`. */
double *tally_sum(struct tally *tally, const char *labels, const char *other);
void tally_clear(struct tally *tally);
