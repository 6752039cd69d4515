/* Which addresses lie in blocks that are in use, and which of those blocks are marked. The address
 * space is cut into tiles. Each has three bits for every 16 bytes, which is 2.3% of the heap, or
 * for every 8 if its blocks need that. A tile that lies within one block has no bits. */
#pragma once

#include "collect/holders/marker/spans.h"

#define ADDRESS_BITS 48
#define ADDRESS_MASK ((1ULL << ADDRESS_BITS) - 1)
#define TILE_BYTES (1ULL << 16)
#define ZONE_BYTES (1ULL << 30)
#define ZONE_COUNT ((1ULL << ADDRESS_BITS) / ZONE_BYTES)
#define ZONE_TILES (ZONE_BYTES / TILE_BYTES)

/* One bit for each of 64 granules, together so that a look-up misses the cache once. */
struct cell {
	uint64_t starts, inside, marks;
};

struct tile {
	struct cell *cells;
	struct span carried; /* the block that starts in an earlier tile and runs into this one */
	uint8_t *checks;     /* see blocks_check() */
	uint32_t work;	     /* the frontier's: the first batch, */
	uint8_t work_count;  /* and its count, which is slower to reach there */
	uint8_t granule_shift;
	uint8_t slack_bytes; /* by how much each block ends short of a granule: 8 under glibc */
	bool has_starts;
};

struct blocks {
	struct tile **zones;
	uint64_t *tile_addresses; /* of the tiles that have cells */
	size_t tile_count;
	uint32_t *zone_numbers;
	size_t zone_count;
	int64_t bytes;
};

typedef void block_visitor(void *context, struct span block);

void blocks_init(struct blocks *blocks);
void blocks_free(struct blocks *blocks);

/* Blocks that overlap, as a changing heap may show, are cut at the later start. */
void blocks_add(struct blocks *blocks, uint64_t start, uint64_t bytes);
/* Forgets the blocks. One that is added at the address of a marked block is marked. */
void blocks_forget(struct blocks *blocks);
/* Forgets the marked blocks. Add no more after this. */
void blocks_keep_unmarked(struct blocks *blocks);

/* Null far from every block. */
static inline struct tile *blocks_tile(const struct blocks *blocks, uint64_t address)
{
	struct tile *zone = address >> ADDRESS_BITS ? NULL : blocks->zones[address / ZONE_BYTES];
	return zone ? &zone[address / TILE_BYTES % ZONE_TILES] : NULL;
}

/* The cell for an address in a tile that has cells. */
static inline struct cell *blocks_cell(const struct tile *tile, uint64_t address)
{
	return &tile->cells[(address % TILE_BYTES >> tile->granule_shift) / 64];
}

static inline size_t tile_cell_count(const struct tile *tile)
{
	return (TILE_BYTES >> tile->granule_shift) / 64;
}

static inline size_t tile_granule(const struct tile *tile, uint64_t address)
{
	return address % TILE_BYTES >> tile->granule_shift;
}

static inline uint64_t tile_bit(const struct tile *tile, uint64_t address)
{
	return 1ULL << tile_granule(tile, address) % 64;
}

/* The address of the lowest of `bits`, which are of `cell`. */
static inline uint64_t tile_address(const struct tile *tile, uint64_t base, const struct cell *cell,
				    uint64_t bits)
{
	uint64_t granule = (cell - tile->cells) * 64 + __builtin_ctzll(bits);
	return base + (granule << tile->granule_shift);
}

/* The start of the block that holds `address`, or 0. */
static inline uint64_t blocks_find(const struct blocks *blocks, uint64_t address)
{
	const struct tile *tile = blocks_tile(blocks, address);
	if (!tile)
		return 0;
	const struct cell *cell = tile->has_starts ? blocks_cell(tile, address) : NULL;
	uint64_t bit = tile_bit(tile, address);
	if (!cell || !(cell->inside & bit))
		return address < tile->carried.end ? tile->carried.start : 0;
	/* A run of `inside` bits always begins with a start. */
	uint64_t starts = cell->starts & (bit | (bit - 1));
	while (!starts)
		starts = (--cell)->starts;
	return tile_address(tile, address & -TILE_BYTES, cell,
			    1ULL << (63 - __builtin_clzll(starts)));
}

/* The rest take a start that blocks_find() gave. */
static inline uint64_t blocks_end(const struct blocks *blocks, uint64_t start)
{
	const struct tile *tile = blocks_tile(blocks, start);
	uint64_t base = start & -TILE_BYTES, above = -(tile_bit(tile, start) << 1);
	for (const struct cell *cell = blocks_cell(tile, start);
	     cell < tile->cells + tile_cell_count(tile); cell++, above = ~0ULL) {
		uint64_t ends = (cell->starts | ~cell->inside) & above;
		if (ends)
			return tile_address(tile, base, cell, ends) - tile->slack_bytes;
	}
	const struct tile *next = blocks_tile(blocks, base + TILE_BYTES);
	return next && next->carried.start == start ? next->carried.end
						    : base + TILE_BYTES - tile->slack_bytes;
}

static inline bool blocks_is_marked(const struct blocks *blocks, uint64_t start)
{
	const struct tile *tile = blocks_tile(blocks, start);
	return blocks_cell(tile, start)->marks & tile_bit(tile, start);
}

static inline void blocks_mark(struct blocks *blocks, uint64_t start)
{
	const struct tile *tile = blocks_tile(blocks, start);
	blocks_cell(tile, start)->marks |= tile_bit(tile, start);
}

/* A byte of the caller's for each block, at first 0. Only after blocks_keep_unmarked(). */
uint8_t *blocks_check(const struct blocks *blocks, uint64_t start);

/* `visit` may mark blocks. */
void blocks_each_unmarked(const struct blocks *blocks, block_visitor *visit, void *context);
