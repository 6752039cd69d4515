#include "collect/census/heap.h"

#include <math.h>

#include "collect/census/anonymous.h"
#include "collect/census/walk.h"

#define MAX_UNREADABLE_SHARE 0.5
#define MIN_SAMPLED_CHUNKS 100

/* Returns the bytes in fastbins, and takes their chunks out of the sizes. */
static double subtract_fastbins(struct glibc_reading *reading, const struct fastbins *fastbins,
				const struct walk_totals *totals)
{
	double bytes = 0;
	for (uint64_t bin = 0; bin < FASTBIN_COUNT; bin++) {
		uint64_t size = CHUNK_MIN_BYTES + bin * CHUNK_ALIGNMENT;
		double followed = (double)fastbins->blocks[bin];
		double blocks = MAX(followed, totals->fastbin_blocks[bin]);
		tally_add(&reading->sizes, size, -blocks, -blocks * (double)size);
		bytes += blocks * (double)size;
		reading->estimated |= fastbins->cut[bin];
		reading->error_bytes += 6 * sqrt(blocks - followed) * (double)size;
	}
	return bytes;
}

static void count_arenas(struct glibc_reading *reading, const struct arenas *arenas,
			 struct roots *roots, struct scanner *scanner)
{
	double top_bytes = 0, resident_top_bytes = 0, chunk_bytes = 0;
	int64_t deadline_ns = scanner_deadline(scanner, 1);
	EACH (segment, arenas->segments, arenas->segment_count) {
		chunk_bytes += (double)(segment->last - segment->first);
		if (!segment->top_field)
			continue;
		top_bytes += (double)(segment->end - segment->last);
		if (!scanner_is_past(scanner, deadline_ns))
			resident_top_bytes += (double)scanner_estimate_resident(
				scanner, segment->last, segment->end);
	}
	struct fastbins fastbins;
	fastbins_follow(&fastbins, arenas, roots, scanner);
	/* A heap's first part may be its dearest, so the last pass is the better guide. */
	bool fits =
		roots->whole_walk_ns > 0 &&
		roots->whole_walk_ns < (double)(scanner->request->pass_cpu_ns - scanner->spent_ns);
	struct walk_totals totals =
		walk_segments(arenas, &fastbins, scanner, fits, &reading->sizes, &reading->vtables);
	roots->whole_walk_ns = totals.whole_walk_ns;

	/* Beyond the headers of heaps, what is in no segment is a part that was not found. */
	double system_bytes = (double)arenas->system_bytes;
	double lost_bytes = system_bytes - top_bytes - chunk_bytes;
	double unread_bytes = totals.unreadable_bytes;
	if (lost_bytes > (double)(arenas->segment_count * scanner->page_bytes))
		unread_bytes += lost_bytes;
	if (unread_bytes > MAX_UNREADABLE_SHARE * (system_bytes - top_bytes)) {
		reading->unavailable = "most of the heap is swapped out or damaged";
		return;
	}
	/* What could not be read is taken to be like the rest. */
	double read_bytes = MAX(totals.bytes - totals.unreadable_bytes, 1);
	double fastbin_bytes = subtract_fastbins(reading, &fastbins, &totals);
	double free_bytes = totals.free_bytes * (1 + unread_bytes / read_bytes) + fastbin_bytes;
	reading->free_bytes = MIN(free_bytes + top_bytes, system_bytes);
	reading->in_use_bytes = system_bytes - reading->free_bytes;
	reading->coverage = totals.bytes > 0 ? totals.visited_bytes / totals.bytes : 1;
	reading->estimated |= unread_bytes > 0 || reading->coverage < 1;
	reading->error_bytes += sqrt(totals.variance) + unread_bytes;

	double resident_free =
		MIN(totals.resident_free_bytes + fastbin_bytes, totals.resident_bytes);
	reading->resident_free_bytes = resident_free + resident_top_bytes;
	reading->resident_in_use_bytes = totals.resident_bytes - resident_free;
}

/* glibc keeps their total. Those that were not found are taken to be like the rest. */
static void count_mmapped(struct glibc_reading *reading, const struct arenas *arenas,
			  const struct anonymous *found)
{
	double bytes = (double)arenas->mmapped_bytes, found_bytes = (double)found->mmapped_bytes;
	reading->in_use_bytes += bytes;
	reading->resident_in_use_bytes +=
		found_bytes > 0 ? found->mmapped_resident_bytes * bytes / found_bytes : 0;
	reading->estimated |= bytes - found_bytes > reading->in_use_bytes / 100;
}

/* Damaged totals must not pass for a heap larger than the memory that could hold it. */
static bool fits_mappings(const struct arenas *arenas, const struct maps *maps)
{
	double mapped_bytes = 0;
	EACH (region, maps->regions, maps->count)
		mapped_bytes += region->shared ? 0 : (double)(region->end - region->start);
	/* The maps are a moment older. */
	return (double)(arenas->system_bytes + arenas->mmapped_bytes) <= 2 * mapped_bytes + 4 * GIB;
}

void heap_read(struct glibc_reading *reading, struct roots *roots, struct scanner *scanner,
	       bool threaded)
{
	struct arenas arenas = {0};
	*reading =
		(struct glibc_reading){.unavailable = "only glibc's heap can be read from outside"};
	if (scanner->request->glibc)
		reading->unavailable = arenas_read(&arenas, roots, scanner);
	if (!reading->unavailable && !fits_mappings(&arenas, scanner->maps))
		reading->unavailable = "glibc's totals are damaged: they exceed the mapped memory";
	if (reading->unavailable)
		arenas_free(&arenas);

	struct anonymous found = anonymous_survey(&arenas, scanner, threaded, &reading->sizes);
	reading->stack_resident_bytes = found.stack_resident_bytes;
	/* The sizes hold only mmapped chunks so far. A few of them cannot stand for the rest. */
	if (found.mmapped_chunks >= MIN_SAMPLED_CHUNKS)
		tally_scale(&reading->sizes,
			    (double)arenas.mmapped_bytes / (double)found.mmapped_bytes);
	if (!reading->unavailable)
		count_arenas(reading, &arenas, roots, scanner);
	count_mmapped(reading, &arenas, &found);
	arenas_free(&arenas);
}

void heap_reading_free(struct glibc_reading *reading)
{
	tally_free(&reading->sizes);
	tally_free(&reading->vtables);
}
