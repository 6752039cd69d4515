#include "observer/round.h"

#include <math.h>
#include <unistd.h>

#include "analysis/leaks.h"
#include "analysis/peak.h"
#include "base/clock.h"
#include "ledger/listing.h"
#include "ledger/totals.h"
#include "observer/attention.h"
#include "observer/drain.h"

#define RECHECKS_A_SECOND 1500
#define DETAILED_TIMELINE_POINTS 1024
#define TIMELINE_POINTS 128
#define MOST_KEPT_ENDED 512
#define IDLE_WORKER_NS (20 * SECOND)
#define SLOW_LIMIT_AGE_NS (60 * SECOND)

/* What the process had lost at each of the last few seconds. */
struct cost_history {
	struct {
		int64_t time_ns, spent_ns;
	} marks[COST_HISTORY_SECONDS + 1];
	size_t count;
	int64_t spent_ns, trace_spent_ns;
	double percent;
};

static void note_cost(struct tracked *process, int64_t now)
{
	if (!process->costs)
		process->costs = memory_new(1, sizeof(*process->costs));
	struct cost_history *costs = process->costs;
	int64_t trace_spent = process->trace.unique_id ? (int64_t)process->trace.spent_ns : 0;
	costs->spent_ns += MAX(trace_spent - costs->trace_spent_ns, 0);
	costs->trace_spent_ns = trace_spent;
	int64_t spent = costs->spent_ns + (int64_t)process->record.counts.detail_ns +
			process->image->census_pace.held_up_ns;

	size_t slots = COUNT_OF(costs->marks);
	if (!costs->count)
		costs->marks[costs->count++].time_ns = MIN(process->attended_ns, now);
	size_t oldest = costs->count < slots ? 0 : costs->count % slots;
	costs->percent = 100 * (double)MAX(spent - costs->marks[oldest].spent_ns, 0) /
			 (double)MAX(now - costs->marks[oldest].time_ns, SECOND);
	if (now - costs->marks[(costs->count - 1) % slots].time_ns >= SECOND * 9 / 10) {
		costs->marks[costs->count % slots].time_ns = now;
		costs->marks[costs->count++ % slots].spent_ns = spent;
	}
}

double round_overhead_percent(const struct tracked *process)
{
	return process->costs ? process->costs->percent : 0;
}

static void note_sizes(struct tracked *process, int64_t now)
{
	const struct process_record *record = &process->record;
	struct image *image = process->image;
	int64_t page = getpagesize();
	trend_note(&image->private_bytes, now,
		   (int64_t)(record->anon_pages + record->shmem_pages + record->swap_pages) * page);
	trend_note(&image->mapped_bytes, now, (int64_t)record->mapped_pages * page);
	bool surveyed = image->survey.taken_ns && !image->survey.unavailable;
	if (surveyed)
		trend_note(&image->heap_bytes, now, image->survey.heap.in_use_bytes);
	if (!image->detailed)
		return;
	trend_note(&image->unmatched_frees, now, (int64_t)record->counts.unmatched_frees);
	if (image->first_private_bytes == UNKNOWN)
		image->first_private_bytes =
			image->began_under_watch ? 0 : image->private_bytes.value;
	/* The first census comes a little after the first stacks. */
	if (image->first_heap_bytes == UNKNOWN && surveyed)
		image->first_heap_bytes =
			image->began_under_watch ? 0 : image->survey.heap.in_use_bytes;
}

static void note_timeline(struct tracked *process, int64_t unix_ms)
{
	const struct process_record *record = &process->record;
	int64_t page = getpagesize();
	int64_t resident = (int64_t)(record->anon_pages + record->file_pages + record->shmem_pages);
	const struct timeline_point point = {
		unix_ms, record->has_memory ? resident * page : UNKNOWN,
		record->has_memory ? (int64_t)record->mapped_pages * page : UNKNOWN,
		peak_heap_now(process->image)};
	timeline_add(&process->image->timeline, point,
		     process->image->detailed ? DETAILED_TIMELINE_POINTS : TIMELINE_POINTS);
}

/* If mapping calls went unreported, only the process's own maps can say what is left. */
static void reconcile_ranges(struct observer *observer, struct tracked *process)
{
	struct image *image = process->image;
	struct maps maps;
	if (image->ranges_dropped == process->record.counts.details_dropped)
		return;
	image->ranges_dropped = process->record.counts.details_dropped;
	image->ranges_doubtful = true;
	if (ledger_read_maps(&observer->ledger, image, &maps)) {
		ranges_clip(&image->ranges, &maps);
		maps_free(&maps);
	}
}

static void judge(struct observer *observer, struct tracked *process, int64_t now, int64_t unix_ms)
{
	struct image *image = process->image;
	bool running = process->state == PROCESS_RUNNING;
	if (running && process->attended)
		listing_refine(process);
	if (running)
		note_sizes(process, now);
	if (process->attended)
		note_cost(process, now);
	bool traced = image->detailed && (process->attended || observer->ledger.detail_everything);
	if (traced) {
		reconcile_ranges(observer, process);
		samples_thin(&image->samples, image->callsites.table);
	}
	leaks_judge(image, traced, now);
	peak_note(image, now);
	note_timeline(process,
		      running ? unix_ms : unix_ms - (now - process->ended_ns) / MILLISECOND);
	if (running)
		cgroups_refresh(&observer->ledger.cgroups, process->cgroup,
				process->attended || image->heap_rise.per_second
					? SECOND / 2
					: SLOW_LIMIT_AGE_NS);
}

/* Lets go of the lock while it reads a process's memory. */
static void recheck_samples(struct observer *observer, int64_t elapsed_ns)
{
	struct image *images[MAX_TRACES];
	size_t count = 0;
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		if (process->attended && process->task && process->image->samples.table &&
		    count < MAX_TRACES && !cgroups_is_reclaiming(process->cgroup))
			images[count++] = process->image;
	if (!count)
		return;
	size_t most = MAX(RECHECKS_A_SECOND * MIN(elapsed_ns, SECOND) / SECOND / count, 16);
	struct recheck *rechecks = memory_new(most, sizeof(*rechecks));
	EACH (each, images, count) {
		struct image *image = *each;
		pid_t task = ledger_live_task(&observer->ledger, image);
		size_t due =
			task ? samples_due(&image->samples, clock_monotonic_ns(), rechecks, most)
			     : 0;
		bool glibc = code_uses_glibc(&image->code);
		pthread_mutex_unlock(&observer->lock);
		samples_look(task, glibc, rechecks, due);
		pthread_mutex_lock(&observer->lock);
		if (ledger_live_task(&observer->ledger, image))
			samples_apply(&image->samples, clock_monotonic_ns(), rechecks, due);
	}
	free(rechecks);
}

static bool has_detail(const struct observer *observer)
{
	for (const struct image *image = observer->ledger.images; image; image = image->hh.next)
		if (image->detailed)
			return true;
	return false;
}

static void read_totals(struct observer *observer)
{
	struct ledger *ledger = &observer->ledger;
	struct totals totals = {0};
	totals_read_traces(ledger);
	drain_now(observer);
	totals_begin(ledger);
	/* One more reading after the last detailed image has gone clears out its entries. */
	bool detail = has_detail(observer);
	if (detail || observer->had_detail) {
		pthread_mutex_unlock(&observer->lock);
		totals_read_sites(&totals, &ledger->programs);
		pthread_mutex_lock(&observer->lock);
		drain_now(observer);
		totals_apply(&totals, ledger);
	}
	observer->had_detail = detail;
	totals_read_failures(ledger);
}

static int64_t worth(const struct tracked *process)
{
	return process->state == PROCESS_OOM_KILLED ? INT64_MAX
						    : (int64_t)process->record.peak_pages;
}

/* A saved run keeps the largest of the processes that have ended. */
static void forget_ended(struct observer *observer)
{
	struct ledger *ledger = &observer->ledger;
	struct tracked *process, *next, **kept = NULL;
	size_t count = 0;
	HASH_ITER (hh, ledger->processes, process, next) {
		if (!process->settled || (process->selected && !process->reported))
			continue;
		if (!observer->settings.keep_ended || !process->selected) {
			ledger_remove(ledger, process);
			continue;
		}
		*APPEND(kept, count) = process;
		if (count <= MOST_KEPT_ENDED)
			continue;
		struct tracked **least = kept;
		EACH (candidate, kept, count)
			least = worth(*candidate) < worth(*least) ? candidate : least;
		ledger_remove(ledger, *least);
		*least = kept[--count];
	}
	free(kept);
}

void round_run(struct observer *observer)
{
	struct ledger *ledger = &observer->ledger;
	struct listing listing;
	int failure = listing_read(&listing, &ledger->programs);

	pthread_mutex_lock(&observer->lock);
	forget_ended(observer);
	ledger_collect(ledger);
	drain_now(observer);
	ledger->lost.events += failure != 0;
	listing_apply(&listing, ledger);
	recheck_samples(observer, clock_monotonic_ns() - observer->round_ns);
	read_totals(observer);

	int64_t now = observer->round_ns = clock_monotonic_ns();
	int64_t unix_ms = clock_unix_ns() / MILLISECOND;
	for (struct tracked *process = ledger->processes; process; process = process->hh.next) {
		if (process->selected && !process->settled)
			judge(observer, process, now, unix_ms);
		process->settled = process->ending;
	}
	attention_choose(observer);
	worker_stop_if_idle(&ledger->modules.worker, IDLE_WORKER_NS);
	pthread_cond_signal(&observer->survey_due);
	pthread_mutex_unlock(&observer->lock);
	worker_stop_if_idle(&observer->namer.worker, IDLE_WORKER_NS / 4);
}
