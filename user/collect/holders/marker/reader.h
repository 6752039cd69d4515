/* A small cache of the subject's memory. */
#pragma once

#include "collect/holders/marker/blocks.h"
#include "collect/holders/marker/subject.h"

#define TILE_SHEETS (TILE_BYTES / SHEET_BYTES)
#define READER_SLOTS 64

struct reader_slot {
	uint64_t base, generation;
	uint16_t readable, swapped, loaded;
	uint64_t words[TILE_BYTES / sizeof(uint64_t)];
};

struct reader {
	const struct subject *subject;
	struct reader_slot *slots;
	uint64_t generation, last_miss;
	int failure;	  /* once it is set, nothing can be read */
	bool met_swapped; /* something that was asked for is swapped out */
	bool met_unreadable;
};

void reader_init(struct reader *reader, const struct subject *subject);
void reader_free(struct reader *reader);
/* What is read next will be fresh. */
void reader_forget(struct reader *reader);
/* Lets the subject pace the search. False once that has failed. */
bool reader_yield(struct reader *reader);

/* Fetches sheets of a tile ahead of need, in few reads. */
void reader_load(struct reader *reader, uint64_t base, uint16_t sheets);
/* The words at the start of `span`, which it cuts to those at hand. They last until the next call.
 * Null if they are not in memory. */
const uint64_t *reader_words(struct reader *reader, struct span *span);

/* The sheets of its first tile that `span` touches. */
static inline uint16_t reader_sheets(struct span span)
{
	uint64_t last = MIN(span.end - 1, span.start | (TILE_BYTES - 1));
	return (2U << last % TILE_BYTES / SHEET_BYTES) -
	       (1U << span.start % TILE_BYTES / SHEET_BYTES);
}
