#include "collect/holders/marker/tally.h"

#include <stdlib.h>

#include "base/memory.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

void class_tally_init(struct class_tally *tally)
{
	*tally = (struct class_tally){.slots = memory_new(TALLY_SLOTS, sizeof(*tally->slots))};
}

void class_tally_free(struct class_tally *tally)
{
	free(tally->slots);
}

static inline struct block_class *slot_of(const struct class_tally *tally, uint64_t vtable,
					  uint64_t size_bytes, uint32_t node)
{
	uint64_t key = vtable ^ size_bytes << 20 ^ (uint64_t)node << 48;
	for (uint64_t at = key * GOLDEN_RATIO >> 48;; at++) {
		struct block_class *slot = &tally->slots[at % TALLY_SLOTS];
		if (!slot->blocks || (slot->vtable == vtable && slot->node == node &&
				      slot->size_bytes == size_bytes))
			return slot;
	}
}

void class_tally_add(struct class_tally *tally, const struct block_class *class)
{
	uint64_t vtable = class->vtable, size_bytes = class->size_bytes;
	uint32_t node = class->node;
	struct block_class *slot = slot_of(tally, vtable, size_bytes, node);
	if (!slot->blocks && tally->count >= TALLY_SLOTS / 2) {
		vtable = 0;
		slot = slot_of(tally, vtable, size_bytes, node);
	}
	if (!slot->blocks && tally->count >= TALLY_SLOTS / 4 * 3) {
		size_bytes = node = 0;
		slot = slot_of(tally, vtable, size_bytes, node);
	}
	if (!slot->blocks) {
		*slot = (struct block_class){vtable, size_bytes, .node = node};
		tally->count++;
	}
	slot->blocks += class->blocks;
	slot->bytes += class->bytes;
}

const struct block_class *class_tally_find(const struct class_tally *tally,
					   const struct block_class *class)
{
	return slot_of(tally, class->vtable, class->size_bytes, class->node);
}
