#include "collect/holders/marker/frontier.h"

#include <stdlib.h>

#include "base/memory.h"

void frontier_init(struct frontier *frontier, int64_t bytes)
{
	uint32_t capacity = bytes / (sizeof(struct batch) + sizeof(*frontier->queue));
	*frontier = (struct frontier){
		.batches = memory_resize(NULL, capacity + 1, sizeof(struct batch)),
		.queue = memory_resize(NULL, capacity, sizeof(*frontier->queue)),
		.capacity = capacity};
}

void frontier_free(struct frontier *frontier)
{
	free(frontier->batches);
	free(frontier->queue);
}

static uint32_t new_batch(struct frontier *frontier, uint32_t next)
{
	uint32_t index = frontier->spare ? frontier->spare : ++frontier->touched;
	if (frontier->spare)
		frontier->spare = frontier->batches[index].next;
	frontier->batches[index].next = next;
	frontier->used++;
	return index;
}

bool frontier_add(struct frontier *frontier, const struct blocks *blocks, uint64_t address,
		  uint16_t node)
{
	struct tile *tile = blocks_tile(blocks, address);
	if (!tile->work || tile->work_count == BATCH_ENTRIES) {
		if (frontier->used == frontier->capacity)
			return false;
		if (!tile->work)
			frontier->queue[(frontier->queue_first + frontier->queue_count++) %
					frontier->capacity] = address / TILE_BYTES;
		tile->work = new_batch(frontier, tile->work);
		tile->work_count = 0;
	}
	struct batch *batch = &frontier->batches[tile->work];
	batch->entries[tile->work_count++] = (struct entry){address % TILE_BYTES, node};
	batch->count = tile->work_count;
	return true;
}

uint32_t frontier_take(struct frontier *frontier, const struct blocks *blocks, uint64_t *base)
{
	if (!frontier->queue_count)
		return 0;
	*base = frontier->queue[frontier->queue_first] * TILE_BYTES;
	frontier->queue_first = (frontier->queue_first + 1) % frontier->capacity;
	frontier->queue_count--;
	struct tile *tile = blocks_tile(blocks, *base);
	uint32_t list = tile->work;
	tile->work = 0;
	return list;
}

uint32_t frontier_pop(struct frontier *frontier, uint32_t list, struct batch *batch)
{
	*batch = frontier->batches[list];
	frontier->batches[list].next = frontier->spare;
	frontier->spare = list;
	frontier->used--;
	return batch->next;
}
