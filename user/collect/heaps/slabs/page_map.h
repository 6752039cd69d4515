/* A radix tree of two levels, from the address of a page to the descriptor of its slab. jemalloc,
 * tcmalloc and mimalloc 3 each have one. */
#pragma once

#include "collect/heaps/slabs/slabs.h"

struct page_map {
	uint64_t root; /* an array of pointers to leaves */
	uint32_t root_bits, leaf_bits, page_bits;
	uint64_t descriptor_mask; /* the other bits of an entry are flags */
};

/* Pages whose first and last entries name one descriptor, with no other between them. */
struct page_run {
	uint64_t start, end;
	uint64_t entry; /* the first, with its flags */
};

/* The entry for `address`, with its flags; 0 if there is none. */
uint64_t page_map_entry(struct scanner *scanner, const struct page_map *map, uint64_t address);

/* False ends the walk. */
typedef bool page_map_visit(void *context, const struct page_run *run);
/* Visits the runs in order, and tells `list` of the map's own memory and of what is in swap. False
 * if the list's deadline has passed. */
bool page_map_walk(struct scanner *scanner, const struct page_map *map, struct slab_list *list,
		   page_map_visit *visit, void *context);

/* For recognising a root in a file's data. If the pointer at `at` could be the last of a run of
 * leaves, returns the address of the leaf's first entry that has a descriptor; otherwise 0. */
uint64_t page_map_probe(struct scanner *scanner, uint64_t at, uint64_t leaf,
			uint64_t descriptor_mask);
