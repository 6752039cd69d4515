#include "collect/heaps/slabs/page_map.h"

#include <stdlib.h>

#include "collect/heaps/search.h"

#define BATCH_ENTRIES 4096
/* A root is nearly empty, as few other arrays of pointers are. */
#define EMPTY_SLOTS_AFTER 8
/* Of jemalloc and tcmalloc, with their largest and smallest pages. */
#define SMALLEST_LEAF_BYTES (512 * KIB)
#define LARGEST_LEAF_BYTES (2 * MIB)

struct map_walk {
	struct scanner *scanner;
	const struct page_map *map;
	struct slab_list *list;
	page_map_visit *visit;
	void *context;
	struct page_run run;
	bool stopped;
	uint64_t leaves[BATCH_ENTRIES], entries[BATCH_ENTRIES];
};

uint64_t page_map_entry(struct scanner *scanner, const struct page_map *map, uint64_t address)
{
	uint64_t page = address >> map->page_bits, slot = page >> map->leaf_bits;
	uint64_t leaf = slot >> map->root_bits ? 0 : scanner_word(scanner, map->root + 8 * slot);
	return leaf ? scanner_word(scanner, leaf + 8 * (page % (1ULL << map->leaf_bits))) : 0;
}

static bool is_over(const struct map_walk *walk)
{
	return walk->stopped || scanner_is_past(walk->scanner, walk->list->deadline_ns);
}

static void end_run(struct map_walk *walk)
{
	if (walk->run.entry && !walk->stopped)
		walk->stopped = !walk->visit(walk->context, &walk->run);
}

/* Cuts `*count` to one batch, and reads so many entries. False if none is resident. */
static bool read_batch(struct map_walk *walk, uint64_t at, uint64_t *count, uint64_t *out)
{
	*count = MIN(*count, BATCH_ENTRIES);
	uint64_t end = at + 8 * *count;
	if (!scanner_resident_bytes(walk->scanner, at, end)) {
		scanner_pace(walk->scanner);
		walk->scanner->swapped_reads += scanner_is_swapped(walk->scanner, at, end);
		return false;
	}
	scanner_read(walk->scanner, at, out, end - at);
	return true;
}

static void walk_entries(struct map_walk *walk, uint64_t first_page, uint64_t count)
{
	const struct page_map *map = walk->map;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t entry = walk->entries[i], address = (first_page + i) << map->page_bits;
		if (!(entry & map->descriptor_mask))
			continue;
		if ((entry ^ walk->run.entry) & map->descriptor_mask) {
			end_run(walk);
			walk->run = (struct page_run){.start = address, .entry = entry};
		}
		walk->run.end = address + (1ULL << map->page_bits);
	}
}

static void walk_leaf(struct map_walk *walk, uint64_t slot, uint64_t leaf)
{
	const struct page_map *map = walk->map;
	uint64_t total = 1ULL << map->leaf_bits;
	if (leaf % 8 || leaf >= SCANNER_MAX_ADDRESS)
		return;
	if (walk->list->add_metadata)
		walk->list->add_metadata(walk->list, (struct extent){leaf, leaf + 8 * total});
	for (uint64_t index = 0, count; index < total && !is_over(walk); index += count) {
		uint64_t swapped_reads = walk->scanner->swapped_reads;
		count = total - index;
		bool resident = read_batch(walk, leaf + 8 * index, &count, walk->entries);
		if (walk->scanner->swapped_reads != swapped_reads)
			walk->list->unlisted_bytes += count << map->page_bits;
		if (resident)
			walk_entries(walk, slot * total + index, count);
	}
}

bool page_map_walk(struct scanner *scanner, const struct page_map *map, struct slab_list *list,
		   page_map_visit *visit, void *context)
{
	struct map_walk *walk = memory_new(1, sizeof(*walk));
	walk->scanner = scanner;
	walk->map = map;
	walk->list = list;
	walk->visit = visit;
	walk->context = context;
	uint64_t total = 1ULL << map->root_bits;
	if (list->add_metadata)
		list->add_metadata(list, (struct extent){map->root, map->root + 8 * total});
	for (uint64_t slot = 0, count; slot < total && !is_over(walk); slot += count) {
		uint64_t swapped_reads = scanner->swapped_reads;
		count = total - slot;
		bool resident = read_batch(walk, map->root + 8 * slot, &count, walk->leaves);
		/* Where the heap has no memory, the root has nothing that swap could hide. */
		const struct region *next =
			maps_from(scanner->maps, slot << map->leaf_bits << map->page_bits);
		if (scanner->swapped_reads != swapped_reads && next &&
		    next->start >> map->page_bits >> map->leaf_bits < slot + count)
			list->unlisted_bytes += 1ULL << map->leaf_bits << map->page_bits;
		for (uint64_t i = 0; resident && i < count; i++)
			if (walk->leaves[i])
				walk_leaf(walk, slot + i, walk->leaves[i]);
	}
	end_run(walk);
	free(walk);
	return !scanner_is_past(scanner, list->deadline_ns);
}

struct probe {
	uint64_t mask, first;
};

static bool stop_at_first(void *context, uint64_t at, uint64_t entry)
{
	struct probe *probe = context;
	probe->first = entry & probe->mask ? at : 0;
	return !probe->first;
}

uint64_t page_map_probe(struct scanner *scanner, uint64_t at, uint64_t leaf,
			uint64_t descriptor_mask)
{
	for (uint64_t i = 1; i <= EMPTY_SLOTS_AFTER; i++)
		if (scanner_word(scanner, at + 8 * i))
			return 0;
	struct probe probe = {descriptor_mask, 0};
	if (search_is_anonymous(scanner->maps, leaf, SMALLEST_LEAF_BYTES))
		search_words(scanner, (struct extent){leaf, leaf + LARGEST_LEAF_BYTES},
			     SCANNER_UNLIMITED_NS, stop_at_first, &probe);
	return probe.first;
}
