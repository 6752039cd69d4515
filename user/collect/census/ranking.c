#include "collect/census/ranking.h"

#include <math.h>
#include <stdlib.h>

#define KEPT_ROWS 96
/* Growth is averaged over about this long. */
#define GROWTH_SECONDS 5.0

/* From the last pass to this one. `seconds` is NAN if they cannot be compared. */
struct interval {
	double seconds, weight;
};

/* Sizes are ranked as vtables are, with the size for an address. */
struct rows {
	struct census_vtable *rows;
	size_t count;
};

static struct interval measure_interval(struct ranking *ranking, const struct census_result *last,
					int64_t now_ns, double coverage)
{
	double last_coverage = ranking->coverage;
	ranking->coverage = coverage;
	/* Between samples of very different sizes, most of the change is the smaller one's error.
	 */
	if (last->unavailable || MAX(coverage, last_coverage) >= 3 * MIN(coverage, last_coverage)) {
		ranking->comparable_since_ns = now_ns;
		return (struct interval){NAN, 1};
	}
	double seconds = (double)(now_ns - last->taken_ns) / SECOND;
	double history = (double)(now_ns - ranking->comparable_since_ns) / SECOND;
	return (struct interval){seconds, MIN(seconds / MIN(history, GROWTH_SECONDS), 1)};
}

static double growth_of(const struct census_vtable *row, struct rows last, struct interval interval)
{
	/* A key that the last pass did not keep had no blocks then, unless its list was full. */
	double blocks = last.count == KEPT_ROWS ? NAN : 0, growth = 0;
	EACH (old, last.rows, last.count)
		if (old->address == row->address) {
			blocks = (double)old->blocks;
			growth = old->growth_blocks_per_second;
		}
	double rate = ((double)row->blocks - blocks) / interval.seconds;
	return isnan(growth) ? rate : growth + interval.weight * (rate - growth);
}

static struct rows rank(struct tally *tally, struct rows last, struct interval interval)
{
	size_t count = tally_sort(tally);
	count = MIN(count, KEPT_ROWS);
	struct rows ranked = {memory_new(count, sizeof(*ranked.rows)), count};
	const struct tally_entry *entry = tally->entries;
	EACH (row, ranked.rows, count) {
		*row = (struct census_vtable){entry->key, llround(entry->blocks),
					      llround(entry->bytes), 0};
		row->growth_blocks_per_second = growth_of(row, last, interval);
		entry = entry->hh.next;
	}
	return ranked;
}

void ranking_fill(struct ranking *ranking, struct census_result *result,
		  const struct census_result *last, struct glibc_reading *heap)
{
	struct interval interval =
		measure_interval(ranking, last, result->taken_ns, heap->coverage);
	struct rows vtables =
		rank(&heap->vtables, (struct rows){last->vtables, last->vtable_count}, interval);
	result->vtables = vtables.rows;
	result->vtable_count = vtables.count;

	struct census_vtable last_sizes[KEPT_ROWS] = {0};
	EACH (size, last->sizes, last->size_count)
		last_sizes[size - last->sizes] = (struct census_vtable){
			size->size_bytes, size->blocks, 0, size->growth_blocks_per_second};
	struct rows sizes =
		rank(&heap->sizes, (struct rows){last_sizes, last->size_count}, interval);
	result->sizes = memory_new(sizes.count, sizeof(*result->sizes));
	EACH (row, sizes.rows, sizes.count)
		result->sizes[result->size_count++] = (struct heap_size){
			(int64_t)row->address, row->blocks, row->growth_blocks_per_second};
	free(sizes.rows);
}
