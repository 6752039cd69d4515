/* Takes each process's census, at a pace that keeps it cheap. */
#include "collect/collectors.h"

#include <errno.h>
#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "collect/census/census.h"
#include "collect/code/files.h"

#define FIRST_PASS_NS (60 * MILLISECOND)
#define BUSY_PASS_NS (80 * MILLISECOND)
#define BACKGROUND_PASS_NS (250 * MILLISECOND)
/* A process that is not running gets one long pass, to replace an estimate. */
#define IDLE_PASS_NS (1 * SECOND)
#define ATTENDED_SPACING_NS (500 * MILLISECOND)
#define BACKGROUND_SPACING_NS (10 * SECOND)
/* A mapping call may wait for one of our reads; such waits may take this share of its time. */
#define HELD_UP_SHARE 0.0008
#define LOCKED_READ_NS (100 * MICROSECOND)
#define MOST_SIZES 64
#define MOST_BACKGROUND_SIZES 8
#define MOST_TYPES 24
#define MOST_PAGEMAP_BYTES (32 * GIB)

/* A share of one core, and how much may be spent ahead of it. */
struct allowance {
	double share;
	int64_t credit_ns, paid_at_ns;
};

struct pass {
	struct sources *sources;
	struct allowance *allowance;
	int64_t cpu_ns, target_cpu_ns;
	struct image *image;
	struct image_handle handle;
	pid_t pid;
	struct census *reader;
	struct census_request request;
	bool attended, compat;
	struct code code; /* a copy */
	struct range *ranges;
	int64_t *resident_bytes;
	size_t range_count;
	int failure;
	int64_t held_up_ns;
	struct heap_survey survey;
};

static int64_t free_at_ns(const struct allowance *allowance)
{
	return allowance->paid_at_ns - (int64_t)((double)allowance->credit_ns / allowance->share);
}

static void pay(struct pass *pass)
{
	struct allowance *allowance = pass->allowance;
	int64_t cpu_ns = clock_thread_cpu_ns(), now = clock_monotonic_ns();
	allowance->paid_at_ns = MAX(allowance->paid_at_ns, now) +
				(int64_t)((double)(cpu_ns - pass->cpu_ns) / allowance->share);
	pass->cpu_ns = cpu_ns;
}

static int64_t target_cpu_ns(pid_t pid)
{
	clockid_t clock;
	struct timespec used;
	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
		return UNKNOWN;
	return used.tv_sec * SECOND + used.tv_nsec;
}

/* Only the long pass rests: a heap that is changing must be read in one go. */
static bool breathe(void *context)
{
	struct pass *pass = context;
	pay(pass);
	bool resting = pass->request.pass_cpu_ns == IDLE_PASS_NS;
	return sources_rest(pass->sources, resting ? free_at_ns(pass->allowance) : 0) &&
	       sources_live_task(pass->sources, pass->handle) &&
	       !(resting && target_cpu_ns(pass->pid) != pass->target_cpu_ns);
}

static bool is_due(const struct tracked *process, int64_t now)
{
	const struct image *image = process->image;
	if (process->state != PROCESS_RUNNING || process->excluded || !process->selected ||
	    !backlog_is_clear(&image->backlog) || cgroups_is_reclaiming(process->identity.cgroup) ||
	    now < image->census.pace.next_ns)
		return false;
	int passes = image->census.pace.passes_while_idle;
	return process->run_ns != image->census.pace.run_ns || !passes ||
	       (passes == 1 && process->attention.attended && image->census.survey.heap.estimated);
}

static double urgency(const struct tracked *process, int64_t now)
{
	double waited = (double)(now - process->image->census.pace.next_ns);
	return process->attention.attended ? waited
					   : waited * (double)(process->record.anon_pages + 1);
}

static struct tracked *most_urgent(const struct ledger *ledger, bool attended, int64_t now)
{
	struct tracked *best = NULL;
	for (struct tracked *process = ledger->processes; process; process = process->hh.next)
		if (process->attention.attended == attended && is_due(process, now) &&
		    (!best || urgency(process, now) > urgency(best, now)))
			best = process;
	return best;
}

static int64_t resident_in(const struct census_result *result, const struct pages *pages,
			   const struct range *range, int64_t *pagemap_bytes)
{
	int64_t resident = 0;
	const struct region *end = result->maps.regions + result->maps.count;
	for (const struct region *region = maps_from(&result->maps, range->start);
	     region && region < end && region->start < range->end; region++) {
		uint64_t from = MAX(region->start, range->start), to = MIN(region->end, range->end);
		bool whole = from == region->start && to == region->end;
		if (!result->smaps_skipped && (whole || !region->resident_bytes)) {
			resident += region->resident_bytes;
			continue;
		}
		*pagemap_bytes += (int64_t)(to - from);
		int64_t part = *pagemap_bytes > MOST_PAGEMAP_BYTES
				       ? UNKNOWN
				       : pages_resident_bytes(pages, from, to);
		if (part == UNKNOWN)
			return UNKNOWN;
		resident += part;
	}
	return resident;
}

static void measure_ranges(struct pass *pass, const struct census_result *result)
{
	struct pages pages;
	if (!pass->range_count || pages_open(&pages, pass->request.task))
		return;
	int64_t pagemap_bytes = 0;
	pass->resident_bytes = memory_new(pass->range_count, sizeof(int64_t));
	for (size_t i = 0; i < pass->range_count; i++)
		if (pass->ranges[i].callsite->kind == SITE_MAPPING)
			pass->resident_bytes[i] =
				resident_in(result, &pages, &pass->ranges[i], &pagemap_bytes);
	pages_close(&pages);
}

static void keep_ranges(const struct pass *pass)
{
	for (struct callsite *callsite = pass->image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next)
		callsite->ranges.resident_bytes = callsite->ranges.measured_bytes = 0;
	for (size_t i = 0; pass->resident_bytes && i < pass->range_count; i++) {
		struct callsite *callsite = pass->ranges[i].callsite;
		int64_t *sum = &callsite->ranges.resident_bytes, part = pass->resident_bytes[i];
		*sum = *sum == UNKNOWN || part == UNKNOWN ? UNKNOWN : *sum + part;
		callsite->ranges.measured_bytes +=
			(int64_t)(pass->ranges[i].end - pass->ranges[i].start);
	}
}

static const char *type_at(struct pass *pass, const struct maps *maps, uint64_t address)
{
	struct modules *modules = &pass->sources->modules;
	const struct region *region = maps_find(maps, address);
	struct module *module =
		region ? files_open_region(modules, region, pass->request.task) : NULL;
	uint64_t bias;
	if (!module)
		return NULL;
	code_hold(&pass->code, module);
	module->users--;
	return modules_bias(module, address, 1, region->offset + address - region->start, false,
			    &bias)
		       ? modules_type(modules, module, address - bias, &pass->survey.pool)
		       : NULL;
}

static void keep_types(struct pass *pass, const struct census_result *result)
{
	struct heap_survey *survey = &pass->survey;
	struct heap *heap = &survey->heap;
	heap->types = pool_new(&survey->pool, MOST_TYPES, sizeof(*heap->types));
	EACH (vtable, result->vtables, MIN(result->vtable_count, 4 * MOST_TYPES)) {
		const char *name = heap->type_count < MOST_TYPES
					   ? type_at(pass, &result->maps, vtable->address)
					   : NULL;
		if (name)
			heap->types[heap->type_count++] =
				(struct heap_type){name, vtable->blocks, vtable->bytes,
						   vtable->growth_blocks_per_second};
	}
}

static void keep_result(struct pass *pass, const struct census_result *result)
{
	struct heap_survey *survey = &pass->survey;
	*survey = (struct heap_survey){
		.taken_ns = result->taken_ns,
		.unavailable = result->unavailable,
		.proportional_bytes = result->proportional_bytes,
		.error_bytes = result->error_bytes,
		.breakdown = result->breakdown,
		.heap = {.in_use_bytes = result->in_use_bytes,
			 .free_bytes = result->free_bytes,
			 .estimated = result->estimated,
			 .size_count = MIN(result->size_count,
					   pass->attended ? MOST_SIZES : MOST_BACKGROUND_SIZES)},
	};
	survey->heap.sizes = pool_copy(&survey->pool, result->sizes, survey->heap.size_count,
				       sizeof(*result->sizes));
	if (!pass->attended)
		survey->types_unavailable = "types are named only for processes being traced";
	else if (!result->unavailable)
		keep_types(pass, result);
}

static struct pass *prepare(struct sources *sources, struct tracked *process,
			    struct allowance *allowance)
{
	struct image *image = process->image;
	struct census_record *census = &image->census;
	bool idle = process->run_ns == census->pace.run_ns && census->pace.passes_while_idle;
	bool attended = process->attention.attended;
	census->pace.passes_while_idle = idle ? census->pace.passes_while_idle + 1 : 1;
	census->pace.run_ns = process->run_ns;
	if (!census->reader)
		census->reader = census_new();
	image->pins++;

	struct pass *pass = memory_new(1, sizeof(*pass));
	*pass = (struct pass){
		sources,
		allowance,
		.cpu_ns = clock_thread_cpu_ns(),
		.image = image,
		.handle = ledger_handle(image),
		.pid = (pid_t)process->record.pid,
		.reader = census->reader,
		.attended = attended,
		.compat = process->record.compat,
		.code = code_copy(&image->code),
		.ranges = ranges_list(&image->profile.ranges),
		.range_count = image->profile.ranges.count,
	};
	pass->request = (struct census_request){
		.task = process->task,
		.keep_maps = attended || pass->range_count,
		.pass_cpu_ns = !attended		  ? BACKGROUND_PASS_NS
			       : !census->survey.taken_ns ? FIRST_PASS_NS
			       : idle			  ? IDLE_PASS_NS
							  : BUSY_PASS_NS,
		.breathe = breathe,
		.context = pass,
	};
	return pass;
}

static void *plan(const struct collection *collection)
{
	/* Indexed by whether the process is attended. */
	struct allowance *allowances = collection->state;
	bool daemon = collection->sources->settings.long_running;
	if (!allowances->share) {
		allowances[0] =
			(struct allowance){daemon ? 0.001 : 0.005, .credit_ns = 800 * MILLISECOND};
		allowances[1] =
			(struct allowance){daemon ? 0.01 : 0.025, .credit_ns = 200 * MILLISECOND};
	}
	int64_t now = clock_monotonic_ns();
	for (int attended = 1; attended >= 0; attended--) {
		struct tracked *process = free_at_ns(&allowances[attended]) <= now
						  ? most_urgent(collection->ledger, attended, now)
						  : NULL;
		if (process)
			return prepare(collection->sources, process, &allowances[attended]);
	}
	return NULL;
}

static uint64_t mapping_calls(const struct pass *pass)
{
	struct watched now;
	uint64_t calls = 0;
	if (sources_look_up(pass->sources, pass->handle, &now))
		EACH (count, now.counts.syscalls, CALL_COUNT)
			calls += *count;
	return calls;
}

static int64_t held_up_ns(const struct census_result *result, uint64_t calls_before,
			  uint64_t calls_after)
{
	int64_t calls = calls_after > calls_before ? (int64_t)(calls_after - calls_before) : 0;
	return MIN(result->locked_ns, calls * LOCKED_READ_NS);
}

static void find_allocator(struct pass *pass)
{
	struct maps maps;
	if (!pass->code.scanned_ns && !pass->code.is_whole &&
	    sources_read_maps(pass->sources, pass->handle, &maps)) {
		files_scan(&pass->code, &pass->sources->modules, &maps, pass->handle.task, false);
		maps_free(&maps);
	}
	pass->request.glibc =
		!pass->compat && !code_is_go(&pass->code) && code_uses_glibc(&pass->code);
}

static void take_census(const struct collection *collection, void *reading)
{
	(void)collection;
	struct pass *pass = reading;
	find_allocator(pass);
	uint64_t calls = mapping_calls(pass);
	pass->target_cpu_ns = target_cpu_ns(pass->pid);
	pass->failure = -census_take(pass->reader, &pass->request);
	if (pass->failure)
		return;
	const struct census_result *result = census_result(pass->reader);
	measure_ranges(pass, result);
	keep_result(pass, result);
	pass->held_up_ns = held_up_ns(result, calls, mapping_calls(pass));
}

static void apply(const struct collection *collection, void *reading)
{
	struct pass *pass = reading;
	struct image *image = pass->image;
	struct census_record *census = &image->census;
	if (!pass->failure && sources_live_task(collection->sources, pass->handle)) {
		pool_free(&census->survey.pool);
		census->survey = pass->survey;
		if (image->profile.is_on)
			keep_ranges(pass);
	} else {
		pool_free(&pass->survey.pool);
	}
	if (!image->code.scanned_ns && !image->code.is_whole && backlog_is_clear(&image->backlog)) {
		code_replace(&image->code, pass->code);
	} else {
		EACH (module, pass->code.held, pass->code.held_count)
			code_hold(&image->code, *module);
		code_free(&pass->code);
	}
	int64_t spacing = pass->attended ? ATTENDED_SPACING_NS : BACKGROUND_SPACING_NS;
	census->pace.failure = pass->failure;
	census->pace.held_up_ns += pass->held_up_ns;
	census->pace.next_ns = clock_monotonic_ns() +
			       MAX(spacing, (int64_t)((double)pass->held_up_ns / HELD_UP_SHARE));
	image->pins--;
	pay(pass);
	free(pass->ranges);
	free(pass->resident_bytes);
	free(pass);
}

static void forget(struct image *image)
{
	census_free(image->census.reader);
	pool_free(&image->census.survey.pool);
}

const struct collector census_collector = {
	"census",	  .threads = 1,	       .state_bytes = 2 * sizeof(struct allowance),
	.plan = plan,	  .read = take_census, .apply = apply,
	.forget = forget,
};
