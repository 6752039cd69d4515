/* Finds the few words of a sheet that might point to a suspect, in any disguise. It may pass a word
 * that does not, but misses none that does. Nearly all of a confirming pass ends here. */
#pragma once

#include "collect/holders/marker/blocks.h"
#include "collect/holders/marker/span_filter.h"
#include "collect/holders/marker/subject.h"

/* NaN-boxing, lock-free lists and memory tagging put their tags above the bits of an address. */
#ifdef __x86_64__
#define UNTAGGED_MASK (ADDRESS_MASK >> 1)
#else
#define UNTAGGED_MASK ADDRESS_MASK
#endif
/* glibc masks a link in its caches with the link's own address, shifted so. */
#define SAFE_LINK_SHIFT 12

struct sieve {
	const struct blocks *suspects;
	struct span range; /* holds them all */
	struct span_filter filter;

	struct span span;		 /* what was last sifted, within one sheet */
	uint64_t hits[SHEET_WORDS / 64]; /* a bit for each word of that sheet */
};

/* The suspects are the blocks that are unmarked now. */
void sieve_init(struct sieve *sieve, const struct blocks *suspects);
void sieve_free(struct sieve *sieve);
/* `words` are those of `piece`, which is sifted to the end of its first sheet. */
void sieve_fill(struct sieve *sieve, const uint64_t *words, struct span piece);
/* The first hit at or after `address`, which is in the span; or the span's end. */
uint64_t sieve_next_hit(const struct sieve *sieve, uint64_t address);
