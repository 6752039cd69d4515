#include "observer/figures.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "observer/round.h"
#include "observer/tracing.h"
#include "target/refusals.h"

/* One process's way into the snapshot. */
struct copy {
	struct observer *observer;
	struct snapshot *snapshot;
	struct pool *pool;
	struct process *out;
	const struct tracked *process;
	const struct image *image;
};

static void unavailable(const struct copy *copy, const char *field, const char *reason)
{
	snapshot_add_unavailable(copy->snapshot, copy->out, field, reason);
}

static void fill_footprint(const struct copy *copy)
{
	const struct process_record *record = &copy->process->record;
	struct footprint *footprint = &copy->out->footprint;
	int64_t page = getpagesize();
	if (record->has_memory) {
		footprint->mapped_bytes = (int64_t)record->mapped_pages * page;
		footprint->anon_bytes = (int64_t)record->anon_pages * page;
		footprint->file_bytes = (int64_t)record->file_pages * page;
		footprint->shmem_bytes = (int64_t)record->shmem_pages * page;
		footprint->swap_bytes = (int64_t)record->swap_pages * page;
		footprint->resident_bytes =
			footprint->anon_bytes + footprint->file_bytes + footprint->shmem_bytes;
	} else {
		unavailable(copy, "footprint", "it ended before it was measured");
	}
	footprint->peak_resident_bytes =
		MAX((int64_t)record->peak_pages * page, footprint->resident_bytes);
	footprint->growth_bytes_per_second = trend_slope(&copy->image->private_bytes);
}

static void fill_calls(const struct copy *copy)
{
	const struct tracked *process = copy->process;
	struct process *out = copy->out;
	if (process->record.compat) {
		unavailable(copy, "syscalls", "the calls of a 32-bit process are not seen");
		return;
	}
	const __s64 *calls = (const __s64 *)process->record.counts.syscalls;
	out->syscalls =
		(struct syscall_counts){calls[CALL_MMAP], calls[CALL_MUNMAP], calls[CALL_MREMAP],
					calls[CALL_BRK],  calls[CALL_SHMAT],  calls[CALL_SHMDT]};
	if (process->failure_count)
		out->failures =
			pool_new(copy->pool, process->failure_count, sizeof(*out->failures));
	EACH (failed, process->failures, process->failure_count) {
		const char *name = strerrorname_np(failed->key.error);
		out->failures[out->failure_count++] = (struct failure){
			syscall_names[failed->key.call % CALL_COUNT], name ? name : "unknown",
			pool_text(copy->pool, failed->cause), failed->count};
	}
}

static const char *why_no_census(const struct copy *copy)
{
	const struct tracked *process = copy->process;
	int failure = copy->image->census_pace.failure;
	if (process->excluded)
		return "it is excluded from being read";
	if (failure == EACCES || failure == EPERM)
		return "its memory may not be read; memwatch needs CAP_SYS_PTRACE and "
		       "CAP_DAC_READ_SEARCH";
	if (failure == EMFILE || failure == ENFILE)
		return "memwatch has run out of descriptors; raise the limit with ulimit -n";
	if (process->state != PROCESS_RUNNING)
		return "it ended before its census";
	if (cgroups_is_reclaiming(process->cgroup))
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
	*parts = copy->image->survey.breakdown;
	EACH (part, known, COUNT_OF(known))
		sum += MAX(**part, 0);
	double scale = sum > resident ? (double)resident / (double)sum : 1;
	parts->other_bytes = resident;
	EACH (part, known, COUNT_OF(known))
		if (**part != UNKNOWN)
			parts->other_bytes -= **part = (int64_t)((double)**part * scale);
	if (parts->heap_in_use_bytes == UNKNOWN)
		unavailable(copy, "resident_breakdown.heap_in_use_bytes",
			    "without a census of the heap, anonymous memory is all under other");
}

static void fill_census(const struct copy *copy)
{
	const struct heap_survey *survey = &copy->image->survey;
	struct heap *heap = &copy->out->heap;
	const char *allocator = heap->allocator;
	*heap = survey->heap;
	heap->allocator = allocator;
	bool idle = copy->process->run_ns == copy->image->census_pace.run_ns;
	heap->age_seconds = round((double)(clock_monotonic_ns() - survey->taken_ns) / 1e6) / 1e3;
	heap->growth_bytes_per_second = trend_slope(&copy->image->heap_bytes);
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
		unavailable(copy, "heap.types", survey->types_unavailable);
}

static void fill_heap(const struct copy *copy)
{
	const struct image *image = copy->image;
	const struct heap_survey *survey = &image->survey;
	bool looked = image->code.scanned_ns || image->code.is_whole;
	const char *blindness = looked ? tracing_blindness(copy->observer, copy->process) : NULL;
	const struct module *allocator = looked && !blindness ? code_allocator(&image->code) : NULL;
	if (allocator)
		copy->out->heap.allocator = allocator_names[allocator->summary.allocator];
	if (survey->taken_ns) {
		copy->out->footprint.proportional_bytes = survey->proportional_bytes;
		fill_breakdown(copy);
	} else {
		unavailable(copy, "resident_breakdown", why_no_census(copy));
	}
	if (copy->out->footprint.proportional_bytes == UNKNOWN)
		unavailable(copy, "footprint.proportional_bytes",
			    survey->taken_ns ? "measuring it would hold up so large a process"
					     : why_no_census(copy));

	if (blindness)
		unavailable(copy, "heap", blindness);
	else if (allocator && allocator->summary.allocator != ALLOCATOR_GLIBC)
		unavailable(copy, "heap",
			    "only glibc's heap can be read from outside; sites show what was "
			    "allocated since memwatch came");
	else if (!survey->taken_ns || survey->unavailable)
		unavailable(copy, "heap",
			    survey->taken_ns ? survey->unavailable : why_no_census(copy));
	else
		fill_census(copy);
}

static const char *why_off(const struct copy *copy)
{
	const struct tracked *process = copy->process;
	const struct observer *observer = copy->observer;
	int error =
		observer->guard.costs.error ? observer->guard.costs.error : process->trace.error;
	if (process->excluded)
		return "it is excluded from being probed";
	if (process->untraceable)
		return process->untraceable;
	if (!observer->settings.exact && !observer->settings.overhead_percent)
		return "--overhead 0 places no probes";
	if (process->attended && error)
		return pool_format(copy->pool,
				   "probes could not be placed (%s); memwatch doctor says why",
				   strerror(error));
	if (process->state != PROCESS_RUNNING)
		return "it ended before it was traced";
	if (process->attended)
		return "its probes are being placed";
	return observer->shared_budget ? "the budget goes to processes that grow"
				       : "more processes are selected than can be traced at once";
}

static const char *what_exact_missed(const struct copy *copy)
{
	if (copy->image->was_sampled)
		return "calls were missed while it was sampled; blocks from then are estimates";
	if (copy->process->trace.gap_ns && !copy->image->missed_start)
		return pool_format(copy->pool, "calls in the %.1f ms after its fork were missed",
				   (double)copy->process->trace.gap_ns / MILLISECOND);
	return copy->image->missed_start ? "calls just after its fork, exec or dlopen were missed"
					 : NULL;
}

static const char *hooked_text(const struct copy *copy)
{
	const char *text = NULL;
	EACH (held, copy->image->code.held, copy->image->code.held_count) {
		const struct module *module = *held;
		if (module->hooks && module->hooks->plan.entry_count && !module->on_fuse)
			text = pool_format(copy->pool, "%s%s%s in %s", text ? text : "",
					   text ? "; " : "", module->hooks->names,
					   text_base_name(module->path));
	}
	return text;
}

static void fill_tracing(const struct copy *copy)
{
	const struct tracked *process = copy->process;
	const struct trace *trace = &process->trace;
	struct tracing *tracing = &copy->out->tracing;
	bool blind = !copy->image->detailed || tracing_blindness(copy->observer, process);
	bool on = trace->unique_id && trace->epoch && !trace->error && !blind &&
		  !process->excluded && !process->untraceable;
	tracing->overhead_percent = round(round_overhead_percent(process) * 1000) / 1000;
	if (process->was_traced && !blind) {
		tracing->allocations = (int64_t)process->record.counts.allocations;
		tracing->frees = (int64_t)process->record.counts.frees;
		tracing->unmatched_frees = (int64_t)process->record.counts.unmatched_frees;
	}
	if (!on) {
		tracing->reason = why_off(copy);
		unavailable(copy, "sites", tracing->reason);
		return;
	}
	tracing->mode = trace->mode == TRACE_EXACT ? TRACING_EXACT : TRACING_SAMPLED;
	tracing->hooked = hooked_text(copy);
	tracing->reason = tracing->mode == TRACING_EXACT
				  ? what_exact_missed(copy)
				  : "tracing every call would cost more than the budget";
}

static void fill_modules(const struct copy *copy)
{
	const struct code *code = &copy->image->code;
	struct process *out = copy->out;
	if (!copy->image->detailed)
		return;
	out->modules = pool_new(copy->pool, code->held_count, sizeof(*out->modules));
	EACH (held, code->held, code->held_count) {
		const char *path = pool_text(copy->pool, (*held)->path),
			   *id = (*held)->summary.build_id;
		out->modules[out->module_count++] = (struct module_info){
			text_base_name(path), path, *id ? pool_text(copy->pool, id) : NULL};
	}
}

void figures_fill(struct observer *observer, struct snapshot *snapshot, struct process *out,
		  const struct tracked *process)
{
	const struct copy copy = {observer, snapshot, &snapshot->pool,
				  out,	    process,  process->image};
	const struct process_record *record = &process->record;
	snapshot_init_process(out);
	out->pid = (int32_t)record->pid;
	out->parent_pid = (int32_t)record->parent_pid;
	out->started_ms =
		observer->boot_unix_ms + (int64_t)(record->start_boottime_ns / MILLISECOND);
	out->name = pool_text(copy.pool, record->name);
	out->executable = pool_text(copy.pool, process->executable);
	out->state = process->settled ? process->state : PROCESS_RUNNING;
	if (process->cgroup) {
		out->cgroup = pool_text(copy.pool, process->cgroup->path);
		out->limit_bytes = process->cgroup->limit_bytes;
		out->limit_used_bytes = process->cgroup->used_bytes;
	}
	timeline_sketch(&process->image->timeline, out->trend);
	fill_footprint(&copy);
	fill_calls(&copy);
	fill_heap(&copy);
	fill_tracing(&copy);
	fill_modules(&copy);
}
