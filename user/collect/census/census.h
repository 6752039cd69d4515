/* Superseded by collect/heaps/heaps.h. */
#pragma once

#include "collect/heaps/heaps.h"

#define CENSUS_BLOCK_FREED 1

static inline int census_check_block(const struct pages *pages, uint64_t address, uint64_t bytes)
{
	struct block_query query = {address, bytes, BLOCK_UNKNOWN};
	heaps_check_blocks(&(struct heap_root){0}, 1, pages, &query, 1);
	return query.state == BLOCK_FREE || query.state == BLOCK_CACHED;
}
