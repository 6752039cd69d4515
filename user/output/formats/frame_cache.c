#include "output/formats/frame_cache.h"

#include <stdlib.h>

#define SLOT_BITS 16

struct frame_cache_slot {
	struct frame frame;
	const void *scope;
	uint32_t number;
};

uint32_t *frame_cache_find(struct frame_cache *cache, const void *scope, const struct frame *frame)
{
	if (!cache->slots)
		cache->slots = memory_new(1 << SLOT_BITS, sizeof(*cache->slots));
	uint64_t hash = (frame->offset * 31 + (uintptr_t)frame->function) * 0x9e3779b97f4a7c15;
	struct frame_cache_slot *slot = &cache->slots[hash >> (64 - SLOT_BITS)];
	const struct frame *held = &slot->frame;
	if (slot->scope != scope || held->offset != frame->offset ||
	    held->function != frame->function || held->file != frame->file ||
	    held->line != frame->line || held->module != frame->module ||
	    held->language != frame->language)
		*slot = (struct frame_cache_slot){*frame, scope, 0};
	return &slot->number;
}

void frame_cache_free(struct frame_cache *cache)
{
	free(cache->slots);
	cache->slots = NULL;
}
