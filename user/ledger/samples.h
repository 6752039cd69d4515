/* Blocks whose free may have been missed: those seen in a window, and those left when an exact
 * trace ended. Each stands for `weight` blocks seen, and is kept until there is proof of its end.
 */
#pragma once

#include "ledger/callsite.h"

#define SAMPLES_MOST 65536

struct sample {
	UT_hash_handle hh;
	uint64_t address;
	struct callsite *callsite;
	int64_t size, weight;
	int64_t born_ns, checked_ns;
	uint64_t mark;
	/* At the first look it was as its owner had left it, so the address had no later owner. */
	bool as_born;
	bool changed; /* since the first look */
};

struct samples {
	struct sample *table;
};

/* What a look at a sample's memory found. */
struct recheck {
	uint64_t address;
	int64_t size, born_ns;
	uint64_t mark; /* 0 if it could not be read */
	bool freed;
};

/* False if there was no room. */
bool samples_add(struct samples *samples, struct callsite *callsite, uint64_t address, int64_t size,
		 int64_t born_ns);
void samples_end(struct samples *samples, uint64_t address);
void samples_mark(struct samples *samples, uint64_t address, uint64_t mark);
/* Halves the samples of callsites that have too many. */
void samples_thin(struct samples *samples, struct callsite *callsites);
void samples_clear(struct samples *samples);

/* Fills `out` with up to `most` samples that are due to be looked at. */
size_t samples_due(struct samples *samples, int64_t now_ns, struct recheck *out, size_t most);
void samples_apply(struct samples *samples, int64_t now_ns, const struct recheck *rechecks,
		   size_t count);
