#include "collect/heaps/jemalloc/watch_words.h"

/* A thread's own data has an array of these, one for each size class. Each is a stack of blocks,
 * and keeps the low 16 bits of where that is full and where it is empty. */
#define BIN_BYTES 24
#define BIN_REQUESTS 8
#define BIN_FULL 18
#define BIN_EMPTY 20
/* Every small class has a bin, and there are at least this many. */
#define FEWEST_BINS 32

static bool is_bin(struct scanner *scanner, uint64_t bin)
{
	uint64_t top = scanner_word(scanner, bin);
	uint16_t empty = scanner_u16(scanner, bin + BIN_EMPTY);
	uint16_t capacity = empty - scanner_u16(scanner, bin + BIN_FULL);
	return top && capacity && capacity % 8 == 0 && (uint16_t)(empty - top) <= capacity;
}

static bool are_bins(struct scanner *scanner, uint64_t first, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		if (!is_bin(scanner, first + i * BIN_BYTES))
			return false;
	return true;
}

/* Each allocation adds to its bin's count of requests. Calls of any size now and then flush the
 * bin, which clears the count. */
size_t jemalloc_watch_words(struct target_heap *heap, struct extent locals, uint64_t size,
			    struct watch_word *words)
{
	struct size_classes classes;
	heap->model->size_classes(heap, &classes);
	uint64_t index = 0;
	for (int64_t class = size_class_of(&classes, 1);
	     (uint64_t) class < size && index < UINT8_MAX; index++)
		class = size_class_of(&classes, class + 1);
	for (uint64_t bins = locals.start; bins < locals.end; bins += 8)
		if (are_bins(heap->scanner, bins, FEWEST_BINS)) {
			words[0] = (struct watch_word){bins + index * BIN_BYTES + BIN_REQUESTS, 8,
						       .is_counter = true};
			return are_bins(heap->scanner, bins, index + 1);
		}
	return 0;
}
