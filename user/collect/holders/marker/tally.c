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

static struct block_class *slot_of(const struct class_tally *tally, const struct block_class *class)
{
	uint64_t key = class->vtable ^ class->size_bytes << 20 ^ (uint64_t) class->node << 48;
	for (uint64_t at = key * GOLDEN_RATIO >> 48;; at++) {
		struct block_class *slot = &tally->slots[at % TALLY_SLOTS];
		if (!slot->blocks || (slot->vtable == class->vtable && slot->node == class->node &&
				      slot->size_bytes == class->size_bytes))
			return slot;
	}
}

void class_tally_add(struct class_tally *tally, struct block_class class)
{
	struct block_class *slot = slot_of(tally, &class);
	if (!slot->blocks && tally->count >= TALLY_SLOTS / 2) {
		class.vtable = 0;
		slot = slot_of(tally, &class);
	}
	if (!slot->blocks && tally->count >= TALLY_SLOTS / 4 * 3) {
		class.size_bytes = class.node = 0;
		slot = slot_of(tally, &class);
	}
	tally->count += !slot->blocks;
	class.blocks += slot->blocks;
	class.bytes += slot->bytes;
	*slot = class;
}

const struct block_class *class_tally_find(const struct class_tally *tally,
					   const struct block_class *class)
{
	return slot_of(tally, class);
}
