#pragma once

#include "collect/heaps/model.h"

/* For 5.3, and the sizes that a thread's cache serves: up to 32 KiB unless it is configured. */
size_t jemalloc_watch_words(struct target_heap *heap, struct extent locals, uint64_t size,
			    struct watch_word *words);
