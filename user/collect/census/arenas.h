/* Finds glibc's arenas and parameters from the live data alone, and lists the stretches of
 * memory that they own. */
#pragma once

#include "collect/census/chunk.h"
#include "collect/census/scanner.h"

#define ARENAS_MAX 4096
#define SEGMENTS_MAX (1 << 16)

/* What is worth remembering between passes. Zeroed, nothing has been found. */
struct roots {
	uint64_t main_arena;
	uint64_t sbrk_base_field; /* in the parameters, mp_ */
	const struct arena_layout *layout;
	bool links_masked;
	double whole_walk_ns; /* what the last walk would have cost unsampled; 0 before one */
};

/* Chunks that follow one another, from `first` to `last`: the top chunk, or a fence. */
struct segment {
	uint64_t first, last, end;
	uint64_t top_field;  /* where the arena points to `last`; 0 if that is a fence */
	uint64_t arena_flag; /* what the heads of its chunks in use carry */
};

struct arenas {
	struct segment *segments;
	size_t segment_count;
	uint64_t *fastbins; /* the address of each arena's, if this glibc has any */
	size_t fastbins_count;
	uint64_t system_bytes, mmapped_bytes;
	/* Of system_bytes: what the main arena mapped for itself once brk had failed. Nothing
	 * points to it, but for the top chunk. */
	uint64_t scattered_bytes;
	struct segment scattered_top;
};

/* Returns why the heap cannot be read, or null. Free `arenas` in both cases. */
const char *arenas_read(struct arenas *arenas, struct roots *roots, struct scanner *scanner);
/* Adds a segment that ends with a fence. */
void arenas_add_fenced(struct arenas *arenas, struct scanner *scanner, struct segment segment);
void arenas_free(struct arenas *arenas);
