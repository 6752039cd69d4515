#include "observer/compose/parts.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "analysis/growth.h"
#include "base/clock.h"

/* More would not be read, and snapshots are kept and sent. */
#define MOST_SIZES 64

static const char *why_no_census(const struct copy *copy)
{
	const struct tracked *process = copy->process;
	int failure = copy->image->census.pace.failure;
	if (process->excluded)
		return "it is excluded from being read";
	if (failure == EACCES || failure == EPERM)
		return "its memory may not be read; memwatch needs CAP_SYS_PTRACE and "
		       "CAP_DAC_READ_SEARCH";
	if (failure == EMFILE || failure == ENFILE)
		return "memwatch has run out of descriptors; raise the limit with ulimit -n";
	if (process->state != PROCESS_RUNNING)
		return "it ended before its census";
	if (cgroups_is_reclaiming(process->identity.cgroup))
		return "its cgroup is short of memory, and reading would mark pages as used";
	return "its census has not been taken yet";
}

/* Takes up to `wanted` bytes out of `*left`. */
static int64_t take(int64_t *left, int64_t wanted)
{
	int64_t bytes = MIN(MAX(wanted, 0), *left);
	*left -= bytes;
	return bytes;
}

/* Divides the anonymous memory that the census saw. If a heap could not be read, what is left may
 * be heap or mapping. */
static struct resident_breakdown break_down(const struct resident_parts *resident,
					    const struct heaps *heaps, bool malloc_is_known)
{
	int64_t left = resident->anon_bytes, in_use = 0, free_bytes = 0;
	bool any = false;
	EACH (heap, heaps->records, heaps->count) {
		if (heap->totals.resident_in_use_bytes == UNKNOWN)
			continue;
		any |= heap->totals.resident_in_use_bytes > 0 ||
		       (heap->is_malloc && malloc_is_known);
		in_use += heap->totals.resident_in_use_bytes -
			  MAX(heap->totals.resident_nested_bytes, 0);
		free_bytes += MAX(heap->totals.resident_free_bytes, 0);
	}
	struct resident_breakdown parts = {UNKNOWN, UNKNOWN, UNKNOWN,
					   .shared_bytes = resident->shared_bytes};
	parts.files_bytes = resident->file_bytes + take(&left, resident->file_data_bytes);
	parts.stacks_bytes = take(&left, resident->stacks_bytes);
	if (!any)
		return parts;
	double scale = MIN((double)left / (double)MAX(in_use + free_bytes, 1), 1);
	parts.heap_in_use_bytes = take(&left, llround(scale * (double)in_use));
	parts.heap_free_bytes = take(&left, llround(scale * (double)free_bytes));
	parts.mappings_bytes = malloc_is_known ? left : UNKNOWN;
	return parts;
}

/* The census is older than the resident size. What has come or gone since is not known. */
static void fill_breakdown(const struct copy *copy)
{
	struct resident_breakdown *parts = &copy->out->breakdown;
	int64_t *const known[] = {&parts->heap_in_use_bytes, &parts->heap_free_bytes,
				  &parts->mappings_bytes,    &parts->stacks_bytes,
				  &parts->files_bytes,	     &parts->shared_bytes};
	int64_t resident = copy->out->footprint.resident_bytes, sum = 0;
	if (resident == UNKNOWN)
		return;
	*parts = break_down(&copy->image->census.resident, &copy->image->heaps,
			    copy->out->heap.in_use_bytes != UNKNOWN);
	EACH (part, known, COUNT_OF(known))
		sum += MAX(**part, 0);
	double scale = sum > resident ? (double)resident / (double)sum : 1;
	parts->other_bytes = resident;
	EACH (part, known, COUNT_OF(known))
		if (**part != UNKNOWN)
			parts->other_bytes -= **part = (int64_t)((double)**part * scale);
	if (parts->heap_in_use_bytes == UNKNOWN)
		copy_unavailable(
			copy, "resident_breakdown.heap_in_use_bytes",
			"without a census of the heap, anonymous memory is all under other");
}

/* Why the heap's figures cannot be given, or null. */
static const char *why_unknown(const struct copy *copy, const struct heap_record *record)
{
	const struct footprint *footprint = &copy->out->footprint;
	if (record->unavailable)
		return record->unavailable;
	/* The mapped size may itself be older than the reading, and behind a heap that grows. */
	bool is_older = copy->process->state != PROCESS_RUNNING ||
			clock_monotonic_ns() - record->totals.taken_ns > 3 * SECOND;
	if (is_older && footprint->mapped_bytes != UNKNOWN &&
	    record->totals.in_use_bytes > footprint->mapped_bytes)
		return "the process has shrunk since its heap was last read";
	return NULL;
}

static struct heap unknown_heap(const char *allocator)
{
	return (struct heap){allocator,
			     UNKNOWN,
			     UNKNOWN,
			     UNKNOWN,
			     .age_seconds = NAN,
			     .growth_bytes_per_second = NAN};
}

static struct heap copy_heap(const struct copy *copy, const struct heap_record *record)
{
	const struct heap_totals *totals = &record->totals;
	if (why_unknown(copy, record))
		return unknown_heap(record->allocator);
	struct heap heap = {
		record->allocator,
		totals->in_use_bytes,
		totals->free_bytes,
		.nested_bytes = MAX(totals->resident_nested_bytes, 0),
		.estimated = totals->estimated,
		.age_seconds = round((double)(clock_monotonic_ns() - totals->taken_ns) / 1e6) / 1e3,
		.growth_bytes_per_second = growth_recent_rate(&record->in_use),
		.sizes = pool_new(copy->pool, MIN(record->size_count, MOST_SIZES),
				  sizeof(*heap.sizes)),
		.types = pool_new(copy->pool, record->type_count, sizeof(*heap.types)),
	};
	EACH (size, record->sizes, MIN(record->size_count, MOST_SIZES))
		heap.sizes[heap.size_count++] =
			(struct heap_size){size->count.size_bytes, size->count.blocks,
					   growth_recent_rate(&size->series)};
	EACH (type, record->types, record->type_count)
		heap.types[heap.type_count++] = (struct heap_type){
			pool_text(copy->pool, type->count.name), type->count.blocks,
			type->count.bytes, growth_recent_rate(&type->series)};
	return heap;
}

/* The allocator that the symbols suggest, or null. */
static const char *named_allocator(const struct copy *copy)
{
	const struct module *module = code_allocator(&copy->image->code);
	return module ? allocator_names[module->summary.allocator] : NULL;
}

/* An empty heap beside an allocator that no model has found is not the one in use. */
static const struct heap_record *malloc_heap(const struct copy *copy)
{
	const struct heap_record *record = heaps_malloc(&copy->image->heaps);
	const char *named = named_allocator(copy);
	bool is_empty = record && !record->totals.in_use_bytes && !record->totals.free_bytes;
	return is_empty && named && strcmp(named, record->allocator) != 0 ? NULL : record;
}

static const char *why_no_malloc_heap(const struct copy *copy)
{
	if (copy->process->record.compat)
		return "the heap of a 32-bit process cannot be read";
	if (!copy->image->census.resident.taken_ns)
		return why_no_census(copy);
	return named_allocator(copy) ? "its allocator's state is swapped out, or of a version that "
				       "memwatch does not know"
				     : "it has no heap of glibc, jemalloc, tcmalloc, mimalloc or "
				       "musl in resident memory";
}

void copy_heaps(const struct copy *copy)
{
	const struct heaps *heaps = &copy->image->heaps;
	const struct heap_record *main_heap = malloc_heap(copy);
	struct process *out = copy->out;
	out->heap = unknown_heap(named_allocator(copy));
	out->heaps = pool_new(copy->pool, heaps->count, sizeof(*out->heaps));
	EACH (record, heaps->records, heaps->count) {
		if (record->is_malloc && !main_heap)
			continue;
		out->heaps[out->heap_count++] = copy_heap(copy, record);
		if (record == main_heap)
			out->heap = out->heaps[out->heap_count - 1];
		else if (why_unknown(copy, record))
			copy_unavailable(copy,
					 pool_format(copy->pool, "heaps.%s", record->allocator),
					 why_unknown(copy, record));
	}
	const char *reason = main_heap ? why_unknown(copy, main_heap) : why_no_malloc_heap(copy);
	if (reason)
		copy_unavailable(copy, "heap", reason);
	else if (main_heap->types_unavailable)
		copy_unavailable(copy, "heap.types", main_heap->types_unavailable);

	if (copy->image->census.resident.taken_ns)
		fill_breakdown(copy);
	else
		copy_unavailable(copy, "resident_breakdown", why_no_census(copy));
}
