/* A small cache of the subject's memory. */
#pragma once

#include "collect/holders/marker/blocks.h"
#include "collect/holders/marker/subject.h"

#define TILE_SHEETS (TILE_BYTES / SHEET_BYTES)
#define FETCHER_SLOTS 64
/* Room for a small block and for the few after it, which it often points to. */
#define SNIPPET_BYTES 512

struct fetcher_slot {
	uint64_t base, generation;
	uint16_t readable, swapped, loaded;
	uint64_t words[TILE_BYTES / sizeof(uint64_t)];
};

struct fetcher {
	const struct subject *subject;
	struct fetcher_slot *slots;
	uint64_t generation, near_misses;
	struct span near; /* around what was last missed */
	/* Memory that is at hand elsewhere, and goes before the slots. */
	struct span lent;
	const uint64_t *lent_words;
	/* The same for a small read that was made in place of a sheet's. */
	struct span snippet;
	uint64_t snippet_words[SNIPPET_BYTES / sizeof(uint64_t)];
	int failure;	  /* once it is set, nothing can be read */
	bool met_swapped; /* something that was asked for is swapped out */
	bool met_unreadable;
};

void fetcher_init(struct fetcher *fetcher, const struct subject *subject);
void fetcher_free(struct fetcher *fetcher);
/* What is read next will be fresh. */
void fetcher_forget(struct fetcher *fetcher);
/* Lets the subject pace the search. False once that has failed. */
bool fetcher_yield(struct fetcher *fetcher);

/* Fetches sheets of a tile ahead of need, in few reads. */
void fetcher_load(struct fetcher *fetcher, uint64_t base, uint16_t sheets);
/* The words at the start of `span`, which it cuts to those at hand. They last until the next call.
 * Null if they are not in memory. */
const uint64_t *fetcher_words(struct fetcher *fetcher, struct span *span);

/* The sheets of its first tile that `span` touches. */
static inline uint16_t fetcher_sheets(struct span span)
{
	uint64_t last = MIN(span.end - 1, span.start | (TILE_BYTES - 1));
	return (2U << last % TILE_BYTES / SHEET_BYTES) -
	       (1U << span.start % TILE_BYTES / SHEET_BYTES);
}
