/* Counts of blocks by holder, type and size, in a table of fixed size. */
#pragma once

#include "base/basics.h"

#define TALLY_SLOTS (1 << 16)

struct block_class {
	uint64_t vtable;     /* the first word, if that points to a file's constants; or 0 */
	uint64_t size_bytes; /* 0 for the blocks that found the table full */
	uint32_t node, padding;
	int64_t blocks, bytes;
};

struct class_tally {
	struct block_class *slots; /* those with no blocks are empty */
	size_t count;
};

void class_tally_init(struct class_tally *tally);
void class_tally_free(struct class_tally *tally);
/* Adds the blocks and bytes of `class`. As the table fills, new classes lose their vtable, and then
 * their size and node. */
void class_tally_add(struct class_tally *tally, const struct block_class *class);
/* The count for the same class, which has no blocks if there is none. */
const struct block_class *class_tally_find(const struct class_tally *tally,
					   const struct block_class *class);
