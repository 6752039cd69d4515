/* Remembers a number for frames that were seen lately, so that the millions of repeats in a large
 * run need not have their names looked up again. Frames are told apart by their pointers. */
#pragma once

#include "snapshot/snapshot.h"

/* A zeroed memo is empty. */
struct memo {
	struct memo_slot *slots;
};

/* The number stored for `frame` in `scope`, or a 0 for the caller to replace. */
uint32_t *memo_find(struct memo *memo, const void *scope, const struct frame *frame);
void memo_free(struct memo *memo);
