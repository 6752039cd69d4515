#include "observer/overhead.h"

#include "base/clock.h"

#define COST_HISTORY_SECONDS 10

/* What the process had lost at each of the last few seconds. */
struct cost_history {
	struct {
		int64_t time_ns, spent_ns;
	} marks[COST_HISTORY_SECONDS + 1];
	size_t count;
	int64_t spent_ns, trace_spent_ns;
	double percent;
};

void overhead_note(struct tracked *process, int64_t now)
{
	if (!process->tracing.costs)
		process->tracing.costs = memory_new(1, sizeof(*process->tracing.costs));
	struct cost_history *costs = process->tracing.costs;
	int64_t trace_spent =
		process->tracing.trace.unique_id ? (int64_t)process->tracing.trace.spent_ns : 0;
	costs->spent_ns += MAX(trace_spent - costs->trace_spent_ns, 0);
	costs->trace_spent_ns = trace_spent;
	int64_t spent = costs->spent_ns + (int64_t)process->record.counts.detail_ns +
			process->image->census.pace.held_up_ns +
			process->image->footprint.held_up_ns;

	size_t slots = COUNT_OF(costs->marks);
	if (!costs->count) {
		/* What the syscall hook cost it before its turn is left out. */
		costs->marks[0].spent_ns =
			process->forked_ns ? 0 : (int64_t)process->record.counts.detail_ns;
		costs->marks[costs->count++].time_ns = MIN(process->attention.attended_ns, now);
	}
	size_t oldest = costs->count < slots ? 0 : costs->count % slots;
	costs->percent = 100 * (double)MAX(spent - costs->marks[oldest].spent_ns, 0) /
			 (double)MAX(now - costs->marks[oldest].time_ns, SECOND);
	if (now - costs->marks[(costs->count - 1) % slots].time_ns >= SECOND * 9 / 10) {
		costs->marks[costs->count % slots].time_ns = now;
		costs->marks[costs->count++ % slots].spent_ns = spent;
	}
}

double overhead_percent(const struct tracked *process, int64_t started_boottime_ms)
{
	if (process->tracing.costs)
		return process->tracing.costs->percent;
	/* One that is not attended pays only for the syscall hook, and gets its average. */
	int64_t since_ns =
		MAX(started_boottime_ms * MILLISECOND, (int64_t)process->record.start_boottime_ns);
	int64_t watched_ns = clock_boottime_ns() - since_ns;
	return 100 * (double)process->record.counts.detail_ns / (double)MAX(watched_ns, SECOND);
}
