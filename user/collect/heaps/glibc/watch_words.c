#include "collect/heaps/glibc/glibc.h"

#include "collect/heaps/glibc/arenas.h"

/* A thread's cache is itself a chunk. To 2.41 it has 64 counts, then 64 lists; later, 76 of each.
 * To 2.29 its counts were single bytes. */
#define TCACHE_BYTES_TO_2_29 0x250
#define TCACHE_BYTES_TO_2_41 0x290
#define TCACHE_BYTES 0x300
#define TCACHE_LISTS (76 * 2)
#define SMALLEST_LARGE_BYTES 1024
#define LAST_LARGE_BIN 126
#define BIN_BYTES 16

/* Large bins come in five runs, each with a coarser step. */
static uint64_t bin_index(uint64_t size)
{
	static const struct {
		uint32_t shift, last, first_bin;
	} runs[] = {{6, 48, 48}, {9, 20, 91}, {12, 10, 110}, {15, 4, 119}, {18, 2, 124}};
	if (size < SMALLEST_LARGE_BYTES)
		return size / CHUNK_ALIGNMENT;
	EACH (run, runs, COUNT_OF(runs))
		if (size >> run->shift <= run->last)
			return run->first_bin + (size >> run->shift);
	return LAST_LARGE_BIN;
}

/* What malloc looks at first; it has no address if there is no cache at `pointer`. */
static struct watch_word cache_word(struct scanner *scanner, uint64_t pointer, uint64_t size)
{
	uint64_t index = (size - CHUNK_MIN_BYTES) / CHUNK_ALIGNMENT;
	switch (chunk_size(scanner_word(scanner, pointer - CHUNK_HEAD))) {
	case TCACHE_BYTES_TO_2_29:
		return (struct watch_word){pointer + index, .bytes = 1};
	case TCACHE_BYTES_TO_2_41:
		return (struct watch_word){pointer + 2 * index, .bytes = 2};
	case TCACHE_BYTES:
		return (struct watch_word){pointer + TCACHE_LISTS + 8 * index, .bytes = 8};
	default:
		return (struct watch_word){0};
	}
}

/* calloc and realloc pass the cache by, so the arena's bin is watched too. malloc takes from the
 * back of a small bin, and looks at the front of a large one. */
size_t glibc_watch_words(struct target_heap *heap, struct extent locals, uint64_t size,
			 struct watch_word *words)
{
	uint64_t bins = 0;
	struct watch_word cache = {0};
	/* libc's thread-local data has the pointer to the cache just before that to the arena. */
	for (uint64_t at = locals.end - 8; at >= locals.start && !bins; at -= 8) {
		uint64_t pointer = scanner_word(heap->scanner, at);
		bins = pointer ? arenas_bins(heap, pointer) : 0;
		for (uint64_t near = at - 16; bins && near <= at + 16 && !cache.address; near += 8)
			if ((pointer = scanner_word(heap->scanner, near)) >= CHUNK_BLOCK)
				cache = cache_word(heap->scanner, pointer, size);
	}
	if (!bins || size < CHUNK_MIN_BYTES)
		return 0;
	words[0] = (struct watch_word){bins + (bin_index(size) - 1) * BIN_BYTES +
					       (size < SMALLEST_LARGE_BYTES ? 8 : 0),
				       .bytes = 8};
	words[1] = cache;
	if (size > TCACHE_MAX_CHUNK_BYTES)
		return 1;
	/* The bin alone would miss every call that the cache serves. */
	return cache.address ? 2 : 0;
}
