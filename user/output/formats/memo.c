#include "output/formats/memo.h"

#include <stdlib.h>

#define SLOT_BITS 16

struct memo_slot {
	struct frame frame;
	const void *scope;
	uint32_t number;
};

uint32_t *memo_find(struct memo *memo, const void *scope, const struct frame *frame)
{
	if (!memo->slots)
		memo->slots = memory_new(1 << SLOT_BITS, sizeof(*memo->slots));
	uint64_t hash = (frame->offset * 31 + (uintptr_t)frame->function) * 0x9e3779b97f4a7c15;
	struct memo_slot *slot = &memo->slots[hash >> (64 - SLOT_BITS)];
	const struct frame *held = &slot->frame;
	if (slot->scope != scope || held->offset != frame->offset ||
	    held->function != frame->function || held->file != frame->file ||
	    held->line != frame->line || held->module != frame->module)
		*slot = (struct memo_slot){*frame, scope, 0};
	return &slot->number;
}

void memo_free(struct memo *memo)
{
	free(memo->slots);
	memo->slots = NULL;
}
