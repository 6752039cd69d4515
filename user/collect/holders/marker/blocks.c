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

static size_t cell_count(const struct tile *tile)
{
	return (TILE_BYTES >> tile->granule_shift) / 64;
}

static size_t granule_of(const struct tile *tile, uint64_t address)
{
	return address % TILE_BYTES >> tile->granule_shift;
}

static uint64_t bit_of(const struct tile *tile, uint64_t address)
{
	return 1ULL << granule_of(tile, address) % 64;
}

/* The address of the lowest of `bits`, which are of `cell`. */
static uint64_t address_of(const struct tile *tile, uint64_t base, const struct cell *cell,
			   uint64_t bits)
{
	uint64_t granule = (cell - tile->cells) * 64 + __builtin_ctzll(bits);
	return base + (granule << tile->granule_shift);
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
	size_t first = granule_of(tile, block.start);
	size_t last = granule_of(tile, MIN(block.end - 1, block.start | (TILE_BYTES - 1)));
	uint64_t bits = ~0ULL << first % 64;
	tile->cells[first / 64].starts |= 1ULL << first % 64;
	for (size_t i = first / 64; i < last / 64; i++, bits = ~0ULL)
		tile->cells[i].inside |= bits;
	tile->cells[last / 64].inside |= bits & ~0ULL >> (63 - last % 64);
}

static void refine(struct blocks *blocks, struct tile *tile, uint64_t base)
{
	struct tile fine = {.granule_shift = FINE_SHIFT};
	fine.cells = memory_new(cell_count(&fine), sizeof(*fine.cells));
	for (uint64_t at = base; at < base + TILE_BYTES; at += COARSE_BYTES) {
		if (blocks_cell(tile, at)->starts & bit_of(tile, at))
			set_bits(&fine, (struct span){at, blocks_end(blocks, at)});
		if (blocks_is_marked(blocks, at))
			blocks_cell(&fine, at)->marks |= bit_of(&fine, at);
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
		tile->cells = memory_new(cell_count(tile), sizeof(*tile->cells));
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
			EACH (cell, tile->cells, cell_count(tile))
				cell->starts = cell->inside = 0;
		}
	blocks->bytes = 0;
}

uint64_t blocks_find(const struct blocks *blocks, uint64_t address)
{
	const struct tile *tile = blocks_tile(blocks, address);
	if (!tile)
		return 0;
	const struct cell *cell = tile->has_starts ? blocks_cell(tile, address) : NULL;
	uint64_t bit = bit_of(tile, address);
	if (!cell || !(cell->inside & bit))
		return address < tile->carried.end ? tile->carried.start : 0;
	/* A run of `inside` bits always begins with a start. */
	uint64_t starts = cell->starts & (bit | (bit - 1));
	while (!starts)
		starts = (--cell)->starts;
	return address_of(tile, address & -TILE_BYTES, cell,
			  1ULL << (63 - __builtin_clzll(starts)));
}

uint64_t blocks_end(const struct blocks *blocks, uint64_t start)
{
	const struct tile *tile = blocks_tile(blocks, start);
	uint64_t base = start & -TILE_BYTES, above = -(bit_of(tile, start) << 1);
	for (const struct cell *cell = blocks_cell(tile, start);
	     cell < tile->cells + cell_count(tile); cell++, above = ~0ULL) {
		uint64_t ends = (cell->starts | ~cell->inside) & above;
		if (ends)
			return address_of(tile, base, cell, ends) - tile->slack_bytes;
	}
	const struct tile *next = blocks_tile(blocks, base + TILE_BYTES);
	return next && next->carried.start == start ? next->carried.end
						    : base + TILE_BYTES - tile->slack_bytes;
}

bool blocks_is_marked(const struct blocks *blocks, uint64_t start)
{
	const struct tile *tile = blocks_tile(blocks, start);
	return blocks_cell(tile, start)->marks & bit_of(tile, start);
}

void blocks_mark(struct blocks *blocks, uint64_t start)
{
	const struct tile *tile = blocks_tile(blocks, start);
	blocks_cell(tile, start)->marks |= bit_of(tile, start);
}

/* Clears the bits of marked blocks, and returns how many blocks are left. */
static size_t drop_marked(struct tile *tile)
{
	size_t left = 0;
	uint64_t dropping = 0;
	EACH (cell, tile->cells, cell_count(tile)) {
		/* Adding a marked start carries through the rest of its block, to the next start.
		 */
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
	tile->checks = memory_new(cell_count(tile) * sizeof(uint16_t) + count, 1);
	for (size_t i = 1; i < cell_count(tile); i++)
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
		      __builtin_popcountll(cell->starts & (bit_of(tile, start) - 1));
	return &tile->checks[cell_count(tile) * sizeof(uint16_t) + rank];
}

void blocks_each_unmarked(const struct blocks *blocks, block_visitor *visit, void *context)
{
	EACH (base, blocks->tile_addresses, blocks->tile_count) {
		const struct tile *tile = blocks_tile(blocks, *base);
		EACH (cell, tile->cells, cell_count(tile))
			for (uint64_t left = cell->starts; (left &= ~cell->marks);
			     left &= left - 1) {
				uint64_t start = address_of(tile, *base, cell, left);
				visit(context, (struct span){start, blocks_end(blocks, start)});
			}
	}
}
