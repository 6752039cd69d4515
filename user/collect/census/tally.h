/* Blocks and bytes by key: a size, or a vtable. Sampled counts are fractional. */
#pragma once

#include "base/hash.h"

/* Further keys are left out. */
#define TALLY_MAX_KEYS (1 << 15)
#define TALLY_RECENT 128

struct tally_entry {
	uint64_t key;
	double blocks, bytes;
	/* The same, for the parts of sampled chunks that lay past their windows. */
	double overhang_blocks, overhang_bytes;
	UT_hash_handle hh;
};

/* Zeroed, it is empty. */
struct tally {
	struct tally_entry *entries, *recent[TALLY_RECENT];
	struct pool pool;
};

/* Adds the key if it is new. Null if there is no room for it. */
struct tally_entry *tally_entry(struct tally *tally, uint64_t key);
void tally_add(struct tally *tally, uint64_t key, double blocks, double bytes);
void tally_scale(struct tally *tally, double scale);
/* Counts the overhangs in, `scale` times over. */
void tally_add_overhangs(struct tally *tally, double scale);
/* Puts the entries in order, most bytes first, and returns how many hold a block. */
size_t tally_sort(struct tally *tally);
void tally_free(struct tally *tally);
