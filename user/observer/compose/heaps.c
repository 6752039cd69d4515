#include "observer/compose/parts.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "observer/tracing.h"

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
		return "its cgroup is reclaiming memory, and reading would mark pages as used";
	return "its census has not been taken yet";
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
	*parts = copy->image->census.survey.breakdown;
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

static void fill_census(const struct copy *copy)
{
	const struct heap_survey *survey = &copy->image->census.survey;
	struct heap *heap = &copy->out->heap;
	const char *allocator = heap->allocator;
	*heap = survey->heap;
	heap->allocator = allocator;
	bool idle = copy->process->run_ns == copy->image->census.pace.run_ns;
	heap->age_seconds = round((double)(clock_monotonic_ns() - survey->taken_ns) / 1e6) / 1e3;
	heap->growth_bytes_per_second = trend_slope(&copy->image->sizes.heap_bytes);
	heap->sizes = pool_copy(copy->pool, heap->sizes, heap->size_count, sizeof(*heap->sizes));
	heap->types = pool_copy(copy->pool, heap->types, heap->type_count, sizeof(*heap->types));
	/* A process that has not run since has not grown since. */
	bool stopped = idle && heap->age_seconds > 5;
	EACH (size, heap->sizes, stopped ? heap->size_count : 0)
		size->growth_blocks_per_second = 0;
	EACH (type, heap->types, heap->type_count) {
		type->name = pool_text(copy->pool, type->name);
		type->growth_blocks_per_second = stopped ? 0 : type->growth_blocks_per_second;
	}
	if (survey->types_unavailable)
		copy_unavailable(copy, "heap.types", survey->types_unavailable);
}

void copy_heaps(const struct copy *copy)
{
	const struct image *image = copy->image;
	const struct heap_survey *survey = &image->census.survey;
	bool looked = image->code.scanned_ns || image->code.is_whole;
	const char *blindness = looked ? tracing_blindness(copy->observer, copy->process) : NULL;
	const struct module *allocator = looked && !blindness ? code_allocator(&image->code) : NULL;
	if (allocator)
		copy->out->heap.allocator = allocator_names[allocator->summary.allocator];
	if (survey->taken_ns) {
		copy->out->footprint.proportional_bytes = survey->proportional_bytes;
		fill_breakdown(copy);
	} else {
		copy_unavailable(copy, "resident_breakdown", why_no_census(copy));
	}
	if (copy->out->footprint.proportional_bytes == UNKNOWN)
		copy_unavailable(copy, "footprint.proportional_bytes",
				 survey->taken_ns ? "measuring it would hold up so large a process"
						  : why_no_census(copy));

	if (blindness)
		copy_unavailable(copy, "heap", blindness);
	else if (allocator && allocator->summary.allocator != ALLOCATOR_GLIBC)
		copy_unavailable(copy, "heap",
				 "only glibc's heap can be read from outside; sites show what was "
				 "allocated since memwatch came");
	else if (!survey->taken_ns || survey->unavailable)
		copy_unavailable(copy, "heap",
				 survey->taken_ns ? survey->unavailable : why_no_census(copy));
	else
		fill_census(copy);
}
