/* One reading of a managed heap. */
#pragma once

#include "ledger/heaps.h"

#define RUNTIME_MAX_HEAPS 3
#define RUNTIME_MAX_SITES 4096 /* of each kind */
#define RUNTIME_MAX_SITE_FRAMES 64

/* What the runtime itself knows to be alive, by the stack that made it. */
struct runtime_site {
	uint64_t addresses[RUNTIME_MAX_SITE_FRAMES]; /* in the runtime's file, innermost first */
	size_t address_count;
	bool is_goroutines; /* the address is that of their `go` statement */
	int64_t live_bytes, live_blocks;
	int64_t samples, sampled_bytes;
};

struct runtime_reading {
	/* The heap of objects, then others such as metaspace. */
	struct heap_reading heaps[RUNTIME_MAX_HEAPS];
	size_t heap_count;

	/* For a heap with a tracing collector: what the last collection left, or UNKNOWN. */
	int64_t survived_bytes;
	uint64_t collection; /* changes with each collection */

	struct runtime_site *sites; /* grown by APPEND */
	size_t site_count;
	bool has_goroutines;
	int64_t sample_bytes; /* one allocation is sampled in this many; 0 with no profile */
	struct pool pool;     /* for what `heaps` point to */
};

/* Adds a heap, read now, whose other figures are unknown. */
struct heap_reading *runtime_reading_add_heap(struct runtime_reading *reading,
					      const char *allocator, int64_t in_use_bytes,
					      int64_t free_bytes);
void runtime_reading_free(struct runtime_reading *reading);
