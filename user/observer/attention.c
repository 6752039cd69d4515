#include "observer/attention.h"

#include <bpf/bpf.h>

#include "analysis/leaks.h"
#include "base/clock.h"
#include "observer/tracing.h"

#define MOST_SHARING 3
/* Long enough for a verdict. */
#define TURN_NS (45 * SECOND)
#define PATIENCE_NS (30 * SECOND)
#define KEEP_DETAIL_NS (600 * SECOND)
/* Most children end sooner than arming would pay for itself. */
#define YOUNGEST_NS (40 * MILLISECOND)

static size_t places(const struct observer *observer)
{
	return observer->shared_budget	  ? MOST_SHARING
	       : observer->settings.exact ? MAX_TRACES
					  : GUARD_MAX_BUDGETED;
}

static void attend(struct observer *observer, struct tracked *process)
{
	struct ledger *ledger = &observer->ledger;
	struct image *image = process->image;
	process->attended = true;
	process->attended_ns = process->grew_ns = clock_monotonic_ns();
	observer->attended++;
	if (!ledger->detail_everything || !image->detailed) {
		/* Whatever happened since its last turn went unseen. */
		ranges_clear(&image->ranges);
		samples_clear(&image->samples);
		for (struct callsite *callsite = image->callsites.table; callsite;
		     callsite = callsite->hh.next) {
			trend_clear(&callsite->range_trend);
			callsite->samples.offered = callsite->samples.admitted =
				callsite->samples.died = 0;
		}
		ledger_start_detail(ledger, image);
		bpf_map_update_elem(ledger->programs.maps.detailed, &process->unique_id,
				    &(uint8_t){1}, BPF_ANY);
		image->code.is_whole = false;
	}
	if (!image->code.is_whole)
		ledger_scan_code(ledger, image, true);
	image->census_pace.next_ns = 0;
	image->census_pace.passes_while_idle = 0;
	pthread_cond_signal(&observer->survey_due);
}

static void leave(struct observer *observer, struct tracked *process)
{
	tracing_release(observer, process);
	if (!process->attended)
		return;
	if (process->state == PROCESS_RUNNING) {
		free(process->costs);
		process->costs = NULL;
	}
	bpf_map_delete_elem(observer->ledger.programs.maps.detailed, &process->unique_id);
	process->attended = false;
	process->attended_ns = clock_monotonic_ns();
	observer->attended--;
}

static bool is_eligible(const struct tracked *process)
{
	return process->state == PROCESS_RUNNING && !process->excluded;
}

static bool is_in_focus(const struct observer *observer, const struct tracked *process)
{
	return (pid_t)process->record.pid == observer->focus;
}

void attention_consider(struct observer *observer, struct tracked *process)
{
	if (process->state != PROCESS_RUNNING)
		return;
	if (process->excluded) {
		if (process->attended || observer->ledger.detail_everything)
			leave(observer, process);
		return;
	}
	if (!process->attended && process->forked_ns && observer->attended < places(observer)) {
		if (observer->settings.exact || tracing_has_slot(observer, process) ||
		    clock_monotonic_ns() - process->forked_ns >= YOUNGEST_NS)
			attend(observer, process);
		else
			observer->has_newcomers = true;
	}
	if (process->attended && process->image->code.is_whole)
		tracing_order(observer, process);
}

/* Those that grow come first; among them, whoever has waited longest, then the fastest. */
static bool goes_before(const struct tracked *one, const struct tracked *other)
{
	if (one->grew_ns != other->grew_ns)
		return one->grew_ns > other->grew_ns;
	if (one->attended_ns != other->attended_ns)
		return one->attended_ns < other->attended_ns;
	return trend_slope(&one->image->private_bytes) > trend_slope(&other->image->private_bytes);
}

static struct tracked *next_in_line(const struct observer *observer, int64_t now)
{
	struct tracked *best = NULL;
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		if (!process->attended && is_eligible(process) && process->attended_ns < now &&
		    (!observer->shared_budget || process->grew_ns == now) &&
		    (!best || goes_before(process, best)))
			best = process;
	return best;
}

static struct tracked *longest_attended(const struct observer *observer, int64_t now)
{
	struct tracked *longest = NULL;
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		if (process->attended && !is_in_focus(observer, process) &&
		    (now - process->attended_ns >= TURN_NS ||
		     now - process->grew_ns >= PATIENCE_NS / 6) &&
		    (!longest || process->grew_ns < longest->grew_ns ||
		     (process->grew_ns == longest->grew_ns &&
		      process->attended_ns < longest->attended_ns)))
			longest = process;
	return longest;
}

static void review(struct observer *observer, struct tracked *process, int64_t now)
{
	if (leaks_deserves_attention(process->image) || is_in_focus(observer, process))
		process->grew_ns = now;
	bool stale = observer->shared_budget && now - process->grew_ns > PATIENCE_NS;
	if (process->attended && (stale || process->excluded || process->settled))
		leave(observer, process);
	else if (!process->attended && is_eligible(process) &&
		 (is_in_focus(observer, process) ||
		  (process->trace.unique_id && !observer->shared_budget)))
		attend(observer, process);
	if (process->image->detailed && !process->attended && process->state == PROCESS_RUNNING &&
	    (process->excluded || (stale && now - process->attended_ns > KEEP_DETAIL_NS)) &&
	    process->image != observer->ledger.pinned)
		ledger_drop_detail(process->image);
}

void attention_choose(struct observer *observer)
{
	int64_t now = clock_monotonic_ns();
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		review(observer, process, now);

	for (struct tracked *waiting; (waiting = next_in_line(observer, now));) {
		if (observer->attended >= places(observer)) {
			struct tracked *leaving =
				waiting->grew_ns == now ? longest_attended(observer, now) : NULL;
			if (!leaving)
				break;
			leave(observer, leaving);
		}
		attend(observer, waiting);
	}
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		if (process->attended && is_eligible(process))
			tracing_order(observer, process);
}
