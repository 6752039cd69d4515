#include "collect/holders/marker/blocks.h"

#include <stdlib.h>

#include "base/memory.h"

#define COARSE_SHIFT 4
#define FINE_SHIFT 3
#define COARSE_BYTES (1ULL << COARSE_SHIFT)
#define FINE_BYTES (1ULL << FINE_SHIFT)

void blocks_init(struct blocks *blocks)
{
	*blocks = (struct blocks){.zones = memory_new(ZONE_COUNT, sizeof(*blocks->zones))};
}

void blocks_free(struct blocks *blocks)
{
	EACH (address, blocks->tile_addresses, blocks->tile_count) {
		free(blocks_tile(blocks, *address)->cells);
		free(blocks_tile(blocks, *address)->checks);
	}
	EACH (number, blocks->zone_numbers, blocks->zone_count)
		free(blocks->zones[*number]);
	free(blocks->tile_addresses);
	free(blocks->zone_numbers);
	free(blocks->zones);
}

static struct tile *make_tile(struct blocks *blocks, uint64_t address)
{
	struct tile **zone = &blocks->zones[address / ZONE_BYTES];
	if (!*zone) {
		*zone = memory_new(ZONE_TILES, sizeof(**zone));
		*APPEND(blocks->zone_numbers, blocks->zone_count) = address / ZONE_BYTES;
	}
	return &(*zone)[address / TILE_BYTES % ZONE_TILES];
}

/* For the part of the block that lies in the tile where it starts. */
static void set_bits(struct tile *tile, struct span block)
{
	size_t first = tile_granule(tile, block.start);
	size_t last = tile_granule(tile, MIN(block.end - 1, block.start | (TILE_BYTES - 1)));
	uint64_t bits = ~0ULL << first % 64;
	tile->cells[first / 64].starts |= 1ULL << first % 64;
	for (size_t i = first / 64; i < last / 64; i++, bits = ~0ULL)
		tile->cells[i].inside |= bits;
	tile->cells[last / 64].inside |= bits & ~0ULL >> (63 - last % 64);
}

static void refine(struct blocks *blocks, struct tile *tile, uint64_t base)
{
	struct tile fine = {.granule_shift = FINE_SHIFT};
	fine.cells = memory_new(tile_cell_count(&fine), sizeof(*fine.cells));
	for (uint64_t at = base; at < base + TILE_BYTES; at += COARSE_BYTES) {
		if (blocks_cell(tile, at)->starts & tile_bit(tile, at))
			set_bits(&fine, (struct span){at, blocks_end(blocks, at)});
		if (blocks_is_marked(blocks, at))
			blocks_cell(&fine, at)->marks |= tile_bit(&fine, at);
	}
	free(tile->cells);
	tile->cells = fine.cells;
	tile->granule_shift = FINE_SHIFT;
	tile->slack_bytes = 0;
}

static void choose_granule(struct blocks *blocks, struct tile *tile, struct span block)
{
	uint64_t base = block.start & -TILE_BYTES;
	if (!tile->cells) {
		tile->granule_shift = COARSE_SHIFT;
		tile->cells = memory_new(tile_cell_count(tile), sizeof(*tile->cells));
		*APPEND(blocks->tile_addresses, blocks->tile_count) = base;
	}
	if (tile->granule_shift == FINE_SHIFT)
		return;
	if (!tile->has_starts)
		tile->slack_bytes = block.end % COARSE_BYTES;
	if (block.start % COARSE_BYTES || block.end % COARSE_BYTES != tile->slack_bytes)
		refine(blocks, tile, base);
}

void blocks_add(struct blocks *blocks, uint64_t start, uint64_t bytes)
{
	bytes &= -FINE_BYTES;
	if (!start || !bytes || start % FINE_BYTES ||
	    (start | bytes | (start + bytes)) >> ADDRESS_BITS)
		return;
	struct span block = {start, start + bytes};
	struct tile *tile = make_tile(blocks, start);
	choose_granule(blocks, tile, block);
	tile->has_starts = true;
	set_bits(tile, block);
	for (uint64_t at = (start | (TILE_BYTES - 1)) + 1; at < block.end; at += TILE_BYTES)
		make_tile(blocks, at)->carried = block;
	blocks->bytes += (int64_t)bytes;
}

void blocks_forget(struct blocks *blocks)
{
	EACH (number, blocks->zone_numbers, blocks->zone_count)
		EACH (tile, blocks->zones[*number], ZONE_TILES) {
			/* Writing to a tile that was never used would make it resident. */
			if (tile->carried.end)
				tile->carried = (struct span){0};
			if (!tile->has_starts)
				continue;
			tile->has_starts = false;
			EACH (cell, tile->cells, tile_cell_count(tile))
				cell->starts = cell->inside = 0;
		}
	blocks->bytes = 0;
}

/* Clears the bits of marked blocks, and returns how many blocks are left. */
static size_t drop_marked(struct tile *tile)
{
	size_t left = 0;
	uint64_t dropping = 0;
	EACH (cell, tile->cells, tile_cell_count(tile)) {
		/* Adding a marked start carries through the rest of its block, to the next
		 * start. */
		uint64_t marked = cell->starts & cell->marks, rest = cell->inside & ~cell->starts;
		uint64_t dropped = marked | (~((marked << 1 | dropping) + rest) & rest);
		dropping = dropped >> 63;
		*cell = (struct cell){cell->starts & ~dropped, cell->inside & ~dropped, 0};
		left += __builtin_popcountll(cell->starts);
	}
	return left;
}

/* The checks start with the number of blocks before each cell. */
static uint16_t *ranks_of(const struct tile *tile)
{
	return (uint16_t *)tile->checks;
}

static void make_checks(struct tile *tile, size_t count)
{
	tile->checks = memory_new(tile_cell_count(tile) * sizeof(uint16_t) + count, 1);
	for (size_t i = 1; i < tile_cell_count(tile); i++)
		ranks_of(tile)[i] =
			ranks_of(tile)[i - 1] + __builtin_popcountll(tile->cells[i - 1].starts);
}

void blocks_keep_unmarked(struct blocks *blocks)
{
	EACH (number, blocks->zone_numbers, blocks->zone_count)
		EACH (tile, blocks->zones[*number], ZONE_TILES)
			if (tile->carried.end && blocks_is_marked(blocks, tile->carried.start))
				tile->carried = (struct span){0};
	size_t kept = 0;
	EACH (address, blocks->tile_addresses, blocks->tile_count) {
		struct tile *tile = blocks_tile(blocks, *address);
		size_t left = drop_marked(tile);
		if (left) {
			make_checks(tile, left);
			blocks->tile_addresses[kept++] = *address;
		} else {
			free(tile->cells);
			*tile = (struct tile){.carried = tile->carried};
		}
	}
	blocks->tile_count = kept;
}

uint8_t *blocks_check(const struct blocks *blocks, uint64_t start)
{
	const struct tile *tile = blocks_tile(blocks, start);
	const struct cell *cell = blocks_cell(tile, start);
	size_t rank = ranks_of(tile)[cell - tile->cells] +
		      __builtin_popcountll(cell->starts & (tile_bit(tile, start) - 1));
	return &tile->checks[tile_cell_count(tile) * sizeof(uint16_t) + rank];
}

void blocks_each_unmarked(const struct blocks *blocks, block_visitor *visit, void *context)
{
	EACH (base, blocks->tile_addresses, blocks->tile_count) {
		const struct tile *tile = blocks_tile(blocks, *base);
		EACH (cell, tile->cells, tile_cell_count(tile))
			for (uint64_t left = cell->starts; (left &= ~cell->marks);
			     left &= left - 1) {
				uint64_t start = tile_address(tile, *base, cell, left);
				visit(context, (struct span){start, blocks_end(blocks, start)});
			}
	}
}
