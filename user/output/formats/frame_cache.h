/* Remembers a number for frames that were seen lately, so that the millions of repeats in a large
 * run need not have their names looked up again. Frames are told apart by their pointers. */
#pragma once

#include "snapshot/snapshot.h"

/* A zeroed cache is empty. */
struct frame_cache {
	struct frame_cache_slot *slots;
};

/* The number stored for `frame` in `scope`, or a 0 for the caller to replace. */
uint32_t *frame_cache_find(struct frame_cache *cache, const void *scope, const struct frame *frame);
void frame_cache_free(struct frame_cache *cache);
