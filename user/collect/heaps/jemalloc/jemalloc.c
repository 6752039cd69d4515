/* jemalloc 5.2 and 5.3. Its rtree, a page map in .bss, leads to a descriptor for each extent. An
 * extent is a slab of small blocks, one large block, or free. As in jemalloc's own statistics, the
 * blocks in a thread's cache count as in use. */
#include "collect/heaps/jemalloc/watch_words.h"
#include "collect/heaps/slabs/page_map.h"

#define ADDRESS_BITS 48
/* An entry has the size class above the address, and flags in the bits that alignment frees. */
#define DESCRIPTOR_MASK ((1ULL << ADDRESS_BITS) - 64)
#define ENTRY_IS_SLAB 1
#define ENTRY_STATE 0x1c /* from 5.3 */
#define LEAF_ALIGNMENT 64

/* The descriptor: extent_t in 5.2, edata_t in 5.3. */
#define EXTENT_BITS 0
#define EXTENT_ADDRESS 8
#define EXTENT_SIZE 16
#define EXTENT_FREE_BITMAP 64
#define EXTENT_BYTES 128
/* In EXTENT_BITS. The state is followed by the size class, and that by the free blocks. */
#define BIT_IS_SLAB 12
#define CLASS_BITS 8

enum {
	STATE_ACTIVE,
	STATE_DIRTY,
};

/* All but the first two are chosen when jemalloc is built. */
struct layout {
	uint32_t state_shift, state_bits;
	uint32_t quantum_bits, page_bits;
};

#define BOTH_VERSIONS(quantum_bits, page_bits) \
	{17, 3, quantum_bits, page_bits},      \
	{                                      \
		16, 2, quantum_bits, page_bits \
	}

/* redis builds its own copy with a quantum of 8 bytes; builds for arm64 have larger pages. */
static const struct layout layouts[] = {
	BOTH_VERSIONS(4, 12), BOTH_VERSIONS(3, 12), BOTH_VERSIONS(4, 14),
	BOTH_VERSIONS(3, 14), BOTH_VERSIONS(4, 16), BOTH_VERSIONS(3, 16),
};

static const struct layout *layout_of(const struct target_heap *heap)
{
	return &layouts[heap->root.layout % COUNT_OF(layouts)];
}

static struct page_map map_of(const struct target_heap *heap)
{
	uint32_t page_bits = layout_of(heap)->page_bits, half = (ADDRESS_BITS - page_bits) / 2;
	return (struct page_map){heap->root.addresses[0], half, half, page_bits, DESCRIPTOR_MASK};
}

/* 8 bytes; one to four quanta; then four classes to each doubling. 0 if there is no such class. */
static uint64_t class_bytes(const struct layout *layout, uint64_t index)
{
	uint64_t tiny_classes = layout->quantum_bits - 3;
	if (index < tiny_classes)
		return 8;
	uint64_t group = (index - tiny_classes) / 4, step = (index - tiny_classes) % 4;
	if (group + layout->quantum_bits > ADDRESS_BITS)
		return 0;
	return group ? (5 + step) << (layout->quantum_bits + group - 1)
		     : (1 + step) << layout->quantum_bits;
}

static void size_classes(const struct target_heap *heap, struct size_classes *classes)
{
	*classes = (struct size_classes){.count = 1,
					 .bytes = {8},
					 .step_bytes = 1U << layout_of(heap)->quantum_bits,
					 .steps_per_doubling = 4};
}

static uint64_t class_index(const struct layout *layout, uint64_t bits)
{
	return (bits >> (layout->state_shift + layout->state_bits)) % (1 << CLASS_BITS);
}

static bool read_extent(const struct target_heap *heap, const struct slab_entry *entry,
			struct slab *slab)
{
	const struct layout *layout = layout_of(heap);
	uint64_t page_bytes = 1ULL << layout->page_bits;
	uint64_t bits = scanner_word(heap->scanner, entry->descriptor + EXTENT_BITS);
	slab->first_block = scanner_word(heap->scanner, entry->descriptor + EXTENT_ADDRESS);
	slab->start = slab->first_block & -page_bytes;
	slab->bytes = scanner_word(heap->scanner, entry->descriptor + EXTENT_SIZE) & -page_bytes;
	if (entry->start && (slab->start != entry->start || slab->bytes != entry->bytes))
		return false;
	uint64_t state = (bits >> layout->state_shift) % (1 << layout->state_bits);
	if (state != STATE_ACTIVE) {
		slab->kind = state == STATE_DIRTY ? SLAB_FREE : SLAB_RETURNED;
		return true;
	}
	slab->kind = SLAB_BLOCKS;
	slab->block_bytes = class_bytes(layout, class_index(layout, bits));
	if (!slab->block_bytes)
		return false;
	if (bits >> BIT_IS_SLAB & 1) {
		uint64_t free_bits =
			bits >> (layout->state_shift + layout->state_bits + CLASS_BITS);
		slab->capacity = (uint32_t)(slab->bytes / slab->block_bytes);
		slab->used = slab->capacity - (uint32_t)(free_bits % (page_bytes / 4));
		return slab->capacity <= page_bytes / 8;
	}
	/* A large block starts anywhere in a page of padding. From 5.3.1 its size is a number of
	 * pages, which may fall short of its class. */
	slab->capacity = slab->used = 1;
	if (slab->first_block - slab->start + slab->block_bytes > slab->bytes)
		slab->block_bytes = slab->bytes - page_bytes;
	return true;
}

static bool mark_free(const struct target_heap *heap, const struct slab *slab, uint8_t *states)
{
	for (uint32_t i = 0; i < slab->capacity; i++) {
		uint64_t word = slab->descriptor + EXTENT_FREE_BITMAP + i / 64 * sizeof(uint64_t);
		if (scanner_word(heap->scanner, word) >> i % 64 & 1)
			states[i] = BLOCK_FREE;
	}
	return true;
}

/* An entry has the extent's class, or one that no block can have. A free extent may keep its last.
 */
static struct slab_entry entry_of(const struct target_heap *heap, const struct page_run *run)
{
	uint64_t index = run->entry >> ADDRESS_BITS, bytes = run->end - run->start;
	bool active = !(run->entry & ENTRY_STATE) && class_bytes(layout_of(heap), index);
	uint8_t stratum = active && run->entry & ENTRY_IS_SLAB
				  ? SLAB_STRATA / 2 + index % (SLAB_STRATA / 2)
				  : slabs_stratum(bytes, active);
	return (struct slab_entry){run->entry & DESCRIPTOR_MASK, run->start, bytes, stratum};
}

struct listing {
	const struct target_heap *heap;
	struct slab_list *list;
	size_t runs, sound_runs;
};

static bool add_run(void *context, const struct page_run *run)
{
	struct listing *listing = context;
	struct slab_entry entry = entry_of(listing->heap, run);
	listing->list->add(listing->list, &entry);
	listing->runs++;
	return true;
}

static bool list_extents(const struct target_heap *heap, struct slab_list *list)
{
	struct page_map map = map_of(heap);
	struct listing listing = {heap, list, 0, 0};
	return page_map_walk(heap->scanner, &map, list, add_run, &listing) && listing.runs;
}

static bool locate(const struct target_heap *heap, uint64_t address, struct slab_entry *entry)
{
	struct page_map map = map_of(heap);
	*entry = (struct slab_entry){.descriptor = page_map_entry(heap->scanner, &map, address) &
						   DESCRIPTOR_MASK};
	return entry->descriptor;
}

/* Whether an extent in use agrees with the layout in all that the layouts differ in. */
static bool try_run(void *context, const struct page_run *run)
{
	struct listing *trial = context;
	const struct layout *layout = layout_of(trial->heap);
	uint64_t index = run->entry >> ADDRESS_BITS, page_bytes = 1ULL << layout->page_bits;
	uint64_t size = class_bytes(layout, index);
	struct slab_entry entry = entry_of(trial->heap, run);
	struct slab slab;
	bool sound = size && slabs_read(trial->heap, &entry, &slab);
	if (!size || (sound && slab.kind != SLAB_BLOCKS))
		return true;
	uint64_t bits = scanner_word(trial->heap->scanner, entry.descriptor + EXTENT_BITS);
	/* A slab is the fewest pages that its blocks fill exactly. */
	bool fits = run->entry & ENTRY_IS_SLAB
			    ? entry.bytes == size / MIN(size & -size, page_bytes) * page_bytes
			    : entry.bytes <= size + page_bytes &&
				      entry.bytes > class_bytes(layout, index - 1);
	trial->sound_runs += sound && fits && class_index(layout, bits) == index;
	return ++trial->runs < TRIAL_SLABS;
}

/* The share of the first extents that agree with the heap's layout; 0 if too few do. */
static double try_layout(const struct target_heap *heap)
{
	struct page_map map = map_of(heap);
	struct slab_list list = {.deadline_ns = heap->scanner->spent_ns + TRIAL_NS};
	struct listing trial = {heap, &list, 0, 0};
	page_map_walk(heap->scanner, &map, &list, try_run, &trial);
	return slabs_trial_passed(trial.sound_runs, trial.runs)
		       ? (double)trial.sound_runs / (double)trial.runs
		       : 0;
}

/* A leaf's first entry leads to an extent that covers the page which the entry stands for. That
 * extent's address says which slot of the root `at` is. */
static bool recognise(struct target_heap *heap, uint64_t at, uint64_t leaf)
{
	struct scanner *scanner = heap->scanner;
	uint64_t first =
		leaf % LEAF_ALIGNMENT ? 0 : page_map_probe(scanner, at, leaf, DESCRIPTOR_MASK);
	uint64_t extent = first ? scanner_word(scanner, first) & DESCRIPTOR_MASK : 0;
	if (!extent)
		return false;
	uint64_t address = scanner_word(scanner, extent + EXTENT_ADDRESS);
	uint64_t bytes = scanner_word(scanner, extent + EXTENT_SIZE);
	struct target_heap trial = *heap;
	double best = 0;
	for (trial.root.layout = 0; trial.root.layout < COUNT_OF(layouts) && best < 1;
	     trial.root.layout++) {
		struct page_map map = map_of(&trial);
		uint64_t start = address >> map.page_bits,
			 last = start + (bytes >> map.page_bits) - 1;
		uint64_t slot = last >> map.leaf_bits;
		/* No leaf follows this one, so the extent ends in it. */
		uint64_t page = (slot << map.leaf_bits) + (first - leaf) / 8;
		if (last < start || page < start || page > last || slot >> map.root_bits)
			continue;
		trial.root.addresses[0] = at - 8 * slot;
		double share = try_layout(&trial);
		if (share > best) {
			best = share;
			heap->root = trial.root;
		}
	}
	return best > 0;
}

static const struct slab_model slabs = {
	.list = list_extents,
	.locate = locate,
	.read = read_extent,
	.mark_free = mark_free,
	.descriptor_bytes = EXTENT_BYTES,
	.metadata_alignment = 2 * MIB,
};

const struct heap_model jemalloc_model = {
	.allocator = "jemalloc",
	.advice =
		"set MALLOC_CONF=background_thread:true so that idle pages go back to the kernel; "
		"pages that a few blocks pin are freed only by moving those blocks, as redis does "
		"with activedefrag",
	/* One thread's cache, and the 72 KiB that libstdc++ sets aside. */
	.idle_bytes = 256 * KIB,
	.recognise = recognise,
	.size_classes = size_classes,
	.count = slabs_count,
	.enumerate = slabs_enumerate,
	.check = slabs_check,
	.watch_words = jemalloc_watch_words,
	.slabs = &slabs,
};
