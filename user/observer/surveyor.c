#include "observer/surveyor.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "collect/census/census.h"
#include "observer/state.h"
#include "observer/tracing.h"
#include "observer/waiting.h"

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
	struct observer *observer;
	struct allowance *allowance;
	int64_t cpu_ns;
	struct image *image;
	struct census_request request;
	bool attended;
	struct range *ranges;
	int64_t *resident_bytes;
	size_t range_count;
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

/* Only the long pass rests: a heap that is changing must be read in one go. */
static bool breathe(void *context)
{
	struct pass *pass = context;
	struct observer *observer = pass->observer;
	pay(pass);
	pthread_mutex_lock(&observer->lock);
	bool resting = pass->request.pass_cpu_ns == IDLE_PASS_NS;
	if (resting && !observer->stopping)
		wait_until(&observer->survey_due, &observer->lock, free_at_ns(pass->allowance));
	const struct tracked *process = pass->image->process;
	bool wanted = !observer->stopping && process &&
		      !(resting && process->run_ns != pass->image->census_pace.run_ns);
	pthread_mutex_unlock(&observer->lock);
	return wanted;
}

static bool is_due(const struct tracked *process, int64_t now)
{
	const struct image *image = process->image;
	if (process->state != PROCESS_RUNNING || process->excluded ||
	    now < image->census_pace.next_ns)
		return false;
	int passes = image->census_pace.passes_while_idle;
	return process->run_ns != image->census_pace.run_ns || !passes ||
	       (passes == 1 && process->attended && image->survey.heap.estimated);
}

static double urgency(const struct tracked *process, int64_t now)
{
	double waited = (double)(now - process->image->census_pace.next_ns);
	return process->attended ? waited : waited * (double)(process->record.anon_pages + 1);
}

static struct tracked *most_urgent(const struct observer *observer, bool attended, int64_t now)
{
	struct tracked *best = NULL;
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		if (process->attended == attended && is_due(process, now) &&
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
	for (struct callsite *callsite = pass->image->callsites.table; callsite;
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
	struct modules *modules = &pass->observer->ledger.modules;
	const struct region *region = maps_find(maps, address);
	struct module *module =
		region ? code_open_region(modules, region, pass->request.task) : NULL;
	uint64_t bias;
	if (!module || !modules_bias(module, address, 1, region->offset + address - region->start,
				     false, &bias))
		return NULL;
	return modules_type(modules, module, address - bias);
}

static void keep_types(struct pass *pass, const struct census_result *result)
{
	struct heap_survey *survey = &pass->image->survey;
	struct heap *heap = &survey->heap;
	heap->types = pool_new(&survey->pool, MOST_TYPES, sizeof(*heap->types));
	EACH (vtable, result->vtables, MIN(result->vtable_count, 4 * MOST_TYPES)) {
		const char *name = heap->type_count < MOST_TYPES
					   ? type_at(pass, &result->maps, vtable->address)
					   : NULL;
		if (name)
			heap->types[heap->type_count++] =
				(struct heap_type){pool_text(&survey->pool, name), vtable->blocks,
						   vtable->bytes, vtable->growth_blocks_per_second};
	}
}

static void keep_result(struct pass *pass, const struct census_result *result)
{
	struct image *image = pass->image;
	struct heap_survey *survey = &image->survey;

	pool_free(&survey->pool);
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
	if (image->detailed)
		keep_ranges(pass);
}

static void prepare(struct pass *pass, struct tracked *process)
{
	struct ledger *ledger = &pass->observer->ledger;
	struct image *image = process->image;
	if (!image->code.scanned_ns && !image->code.is_whole)
		ledger_scan_code(ledger, image, false);
	bool idle = process->run_ns == image->census_pace.run_ns &&
		    image->census_pace.passes_while_idle;
	image->census_pace.passes_while_idle = idle ? image->census_pace.passes_while_idle + 1 : 1;
	image->census_pace.run_ns = process->run_ns;

	pass->image = ledger->pinned = image;
	pass->attended = process->attended;
	pass->request = (struct census_request){
		.task = process->task,
		.glibc = !tracing_blindness(pass->observer, process) &&
			 code_uses_glibc(&image->code),
		.keep_maps = process->attended || image->ranges.count,
		.pass_cpu_ns = !process->attended	 ? BACKGROUND_PASS_NS
			       : !image->survey.taken_ns ? FIRST_PASS_NS
			       : idle			 ? IDLE_PASS_NS
							 : BUSY_PASS_NS,
		.breathe = breathe,
		.context = pass,
	};
	pass->range_count = image->ranges.count;
	pass->ranges = ranges_list(&image->ranges);
	if (!image->census)
		image->census = census_new();
}

static uint64_t mapping_calls(const struct ledger *ledger, const struct image *image)
{
	struct watched now;
	uint64_t calls = 0;
	if (ledger_look_up(ledger, image, &now))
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

/* Called with the lock held, which it lets go while it reads the process. */
static void survey(struct observer *observer, struct tracked *process, struct allowance *allowance)
{
	struct pass pass = {observer, allowance, .cpu_ns = clock_thread_cpu_ns()};
	struct image *image = process->image;
	int64_t spacing = process->attended ? ATTENDED_SPACING_NS : BACKGROUND_SPACING_NS;
	cgroups_refresh(&observer->ledger.cgroups, process->cgroup, SECOND);
	if (cgroups_is_reclaiming(process->cgroup)) {
		image->census_pace.next_ns = clock_monotonic_ns() + spacing;
		return;
	}
	prepare(&pass, process);
	uint64_t calls = mapping_calls(&observer->ledger, image);
	pthread_mutex_unlock(&observer->lock);
	int failure = census_take(image->census, &pass.request);
	const struct census_result *result = failure ? NULL : census_result(image->census);
	if (result)
		measure_ranges(&pass, result);
	pthread_mutex_lock(&observer->lock);

	image->census_pace.failure = -failure;
	if (result && ledger_live_task(&observer->ledger, image))
		keep_result(&pass, result);
	int64_t held_up =
		result ? held_up_ns(result, calls, mapping_calls(&observer->ledger, image)) : 0;
	image->census_pace.held_up_ns += held_up;
	image->census_pace.next_ns =
		clock_monotonic_ns() + MAX(spacing, (int64_t)((double)held_up / HELD_UP_SHARE));
	observer->ledger.pinned = NULL;
	free(pass.ranges);
	free(pass.resident_bytes);
	pay(&pass);
}

void *surveyor_run(void *context)
{
	struct observer *observer = context;
	bool long_running = observer->settings.long_running;
	/* Indexed by whether the process is attended. */
	struct allowance allowances[2] = {
		{.share = long_running ? 0.001 : 0.005, .credit_ns = 800 * MILLISECOND},
		{.share = long_running ? 0.01 : 0.025, .credit_ns = 200 * MILLISECOND},
	};
	pthread_mutex_lock(&observer->lock);
	while (!observer->stopping) {
		int64_t now = clock_monotonic_ns();
		struct tracked *process = NULL;
		for (int attended = 1; attended >= 0 && !process; attended--)
			if (free_at_ns(&allowances[attended]) <= now)
				process = most_urgent(observer, attended, now);
		if (process)
			survey(observer, process, &allowances[process->attended]);
		else
			pthread_cond_wait(&observer->survey_due, &observer->lock);
	}
	pthread_mutex_unlock(&observer->lock);
	return NULL;
}
