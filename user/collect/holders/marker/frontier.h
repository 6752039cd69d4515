/* Blocks that are marked and not yet scanned. A read of the target costs as much as scanning fifty
 * blocks, so they wait by tile, and are taken a tile at a time. Each takes about 4 bytes. */
#pragma once

#include "collect/holders/marker/blocks.h"

#define BATCH_ENTRIES 14

/* Scanning starts at `offset` in the tile, and goes on to the block's end. */
struct entry {
	uint16_t offset, node;
};

struct batch {
	uint32_t next, count;
	struct entry entries[BATCH_ENTRIES];
};

struct frontier {
	struct batch *batches; /* 0 stands for none */
	uint32_t capacity, touched, spare, used;
	/* Tiles with work, as a ring, by address / TILE_BYTES. */
	uint32_t *queue, queue_first, queue_count;
};

void frontier_init(struct frontier *frontier, int64_t bytes);
void frontier_free(struct frontier *frontier);

static inline bool frontier_is_half_full(const struct frontier *frontier)
{
	return frontier->used >= frontier->capacity / 2;
}

/* `address` is in a block. False if there is no room. */
bool frontier_add(struct frontier *frontier, const struct blocks *blocks, uint64_t address,
		  uint16_t node);
/* Takes the work of the tile that has waited longest, as a list of batches. 0 if there is none. */
uint32_t frontier_take(struct frontier *frontier, const struct blocks *blocks, uint64_t *base);
/* Copies and frees the first batch of a list. Returns the rest. */
uint32_t frontier_pop(struct frontier *frontier, uint32_t list, struct batch *batch);
