/* A segment is cut into strata, each a power of two in size and aligned to it. One window stands
 * for each stratum; a chunk counts for the part of it that lies in the window. Strata are as
 * small as the time left allows, and when they are no larger than a window the count is exact. */
#include "collect/census/walk.h"

#include "collect/census/cursor.h"

#define WINDOW_BYTES (64 * 1024ULL)
#define MAX_STRATUM_BYTES (64ULL << 20)
/* The cost of a window is averaged over about this many, starting from a guess. */
#define COST_WINDOWS 512.0
#define GUESSED_WINDOWS 32.0
#define GUESSED_WINDOW_NS (15.0 * MICROSECOND)
#define GRACE_NS (20 * MILLISECOND)
/* One chunk in so many is tested for being in a fastbin that could not be followed. */
#define FASTBIN_TEST_ODDS 32

struct walk {
	struct scanner *scanner;
	const struct fastbins *fastbins;
	struct tally *sizes, *vtables;
	struct cursor cursor;
	struct walk_totals totals;

	double weight; /* of the current window */
	bool all_resident;
	double unsized_bytes, overhang_bytes, last_free_share;

	bool fits;
	uint64_t bytes_left;
	double windows, windows_ns;
};

static uint64_t scramble(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

/* The choice depends on the address alone, and a stratum's window is that of one of its halves.
 * Passes therefore read the same places, and their errors cancel in the growth between them. */
static uint64_t window_of(uint64_t stratum, uint64_t size)
{
	for (size /= 2; size >= WINDOW_BYTES; size /= 2)
		stratum += scramble(stratum + size) & 1 ? size : 0;
	return stratum;
}

static uint64_t choose_stratum(const struct walk *walk, uint64_t at, uint64_t end)
{
	int64_t pass_ns = walk->scanner->request->pass_cpu_ns;
	if (walk->fits && walk->scanner->spent_ns < pass_ns)
		return WINDOW_BYTES;
	double left_ns = (double)MAX(pass_ns - walk->scanner->spent_ns, pass_ns / 16);
	double windows = left_ns * walk->windows / walk->windows_ns;
	uint64_t size = WINDOW_BYTES;
	while ((double)size * windows < (double)walk->bytes_left && size < MAX_STRATUM_BYTES &&
	       at % (2 * size) == 0 && at + 2 * size <= end)
		size *= 2;
	return size;
}

/* The first word of a block, if it points to constant data of a file; otherwise 0. */
static uint64_t vtable_of(struct walk *walk, uint64_t chunk)
{
	const struct segment *segment = &walk->cursor.segment;
	const struct maps *maps = walk->scanner->maps;
	uint64_t word = scanner_word(walk->scanner, chunk + CHUNK_BLOCK);
	if (word % 8 || word < maps->regions[0].start || word >= SCANNER_MAX_ADDRESS ||
	    word - segment->first < segment->end - segment->first)
		return 0;
	const struct region *region = maps_find(maps, word);
	return region && region->inode && region->readable && !region->writable && !region->shared
		       ? word
		       : 0;
}

static void count_used(struct walk *walk, const struct stretch *chunk, uint64_t bytes,
		       uint64_t overhang)
{
	uint64_t size = chunk->end - chunk->start, vtable = vtable_of(walk, chunk->start);
	double blocks = bytes == size ? walk->weight : walk->weight * (double)bytes / (double)size;
	double overhang_bytes = walk->weight * (double)overhang;
	struct tally_entry *entries[] = {tally_entry(walk->sizes, size),
					 vtable ? tally_entry(walk->vtables, vtable) : NULL};
	for (size_t i = 0; i < COUNT_OF(entries); i++) {
		if (!entries[i])
			continue;
		entries[i]->blocks += blocks;
		entries[i]->bytes += walk->weight * (double)bytes;
		if (overhang) {
			entries[i]->overhang_blocks += overhang_bytes / (double)size;
			entries[i]->overhang_bytes += overhang_bytes;
		}
	}
	walk->overhang_bytes += overhang_bytes;

	uint64_t bin = chunk_fastbin(size);
	if (bin < FASTBIN_COUNT && walk->fastbins->cut[bin] &&
	    scramble(chunk->start) % FASTBIN_TEST_ODDS == 0 &&
	    fastbins_next(walk->scanner, chunk->start, size))
		walk->totals.fastbin_blocks[bin] += blocks * FASTBIN_TEST_ODDS;
}

static void count_other(struct walk *walk, enum stretch_kind kind, uint64_t from, uint64_t to)
{
	double bytes = walk->weight * (double)(to - from);
	if (kind == STRETCH_UNSIZED) {
		walk->unsized_bytes += bytes;
	} else if (kind == STRETCH_UNREADABLE) {
		walk->totals.unreadable_bytes += bytes;
	} else {
		walk->totals.free_bytes += bytes;
		if (!walk->all_resident)
			bytes = walk->weight *
				(double)scanner_resident_bytes(walk->scanner, from, to);
		walk->totals.resident_free_bytes += bytes;
	}
}

static void visit(struct walk *walk, uint64_t from, uint64_t to)
{
	const struct stretch *stretch = &walk->cursor.stretch;
	bool sampled = walk->weight > 1;
	scanner_pace(walk->scanner);
	uint64_t resident = scanner_resident_bytes(walk->scanner, from, to);
	walk->all_resident = resident == to - from;
	walk->totals.bytes += walk->weight * (double)(to - from);
	walk->totals.resident_bytes += walk->weight * (double)resident;
	walk->totals.visited_bytes += (double)(to - from);

	for (uint64_t at = from, stop; at < to; at = stop) {
		cursor_move(&walk->cursor, at, to);
		stop = MIN(stretch->end, to);
		if (stretch->kind != STRETCH_USED)
			count_other(walk, stretch->kind, at, stop);
		else
			count_used(walk, stretch, stop - at,
				   sampled && stretch->start == at ? stretch->end - stop : 0);
	}
}

static void walk_stratum(struct walk *walk, uint64_t stratum, uint64_t size)
{
	const struct segment *segment = &walk->cursor.segment;
	uint64_t window = window_of(stratum, size);
	int64_t began_ns = walk->scanner->spent_ns;
	double free_before = walk->totals.free_bytes;
	walk->weight = (double)size / WINDOW_BYTES;
	visit(walk, MAX(window, segment->first), MIN(window + WINDOW_BYTES, segment->last));

	double share = MIN((walk->totals.free_bytes - free_before) / (double)size, 1);
	double step_bytes = (share - walk->last_free_share) * (double)size;
	walk->totals.variance += step_bytes * step_bytes / 2 * (1 - 1 / walk->weight);
	walk->last_free_share = share;

	walk->bytes_left -= MIN(size, walk->bytes_left);
	walk->windows += 1 - walk->windows / COST_WINDOWS;
	walk->windows_ns +=
		(double)(walk->scanner->spent_ns - began_ns) + 1 - walk->windows_ns / COST_WINDOWS;
}

static void walk_segment(struct walk *walk, const struct segment *segment, int64_t deadline_ns)
{
	uint64_t at = segment->first & -WINDOW_BYTES, end = roundup(segment->last, WINDOW_BYTES);
	cursor_start(&walk->cursor, walk->scanner, segment);
	for (uint64_t size; at < end && !scanner_is_past(walk->scanner, deadline_ns); at += size) {
		size = choose_stratum(walk, at, end);
		walk_stratum(walk, at, size);
	}
	if (at < end) {
		double bytes = (double)(segment->last - MAX(at, segment->first));
		walk->totals.bytes += bytes;
		walk->totals.unreadable_bytes += bytes;
	}
}

struct walk_totals walk_segments(const struct arenas *arenas, const struct fastbins *fastbins,
				 struct scanner *scanner, bool fits, struct tally *sizes,
				 struct tally *vtables)
{
	struct walk walk = {.scanner = scanner,
			    .fastbins = fastbins,
			    .fits = fits,
			    .sizes = sizes,
			    .vtables = vtables,
			    .windows = GUESSED_WINDOWS,
			    .windows_ns = GUESSED_WINDOWS * GUESSED_WINDOW_NS};
	EACH (segment, arenas->segments, arenas->segment_count)
		walk.bytes_left += segment->last - segment->first;
	/* Only a heap made to be slow runs this late. */
	int64_t deadline_ns = scanner->spent_ns + 2 * scanner->request->pass_cpu_ns + GRACE_NS;
	EACH (segment, arenas->segments, arenas->segment_count)
		walk_segment(&walk, segment, deadline_ns);

	/* Chunks whose ends were seen are, on average, like those whose starts were. */
	if (walk.overhang_bytes > 0) {
		double scale = MIN(walk.unsized_bytes / walk.overhang_bytes, 2);
		tally_add_overhangs(sizes, scale);
		tally_add_overhangs(vtables, scale);
	}
	return walk.totals;
}
