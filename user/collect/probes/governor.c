#include "collect/probes/governor.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "collect/probes/arming.h"
#include "collect/probes/budget.h"
#include "collect/probes/closer.h"
#include "collect/probes/company.h"

/* The budget holds over this period. Part of it flows steadily, part may go in one burst, and
 * the rest is left to mapping stacks and the census. */
#define BUDGET_PERIOD_NS (10 * SECOND)
#define STEADY_SHARE 0.75
#define BURST_SHARE 0.16
/* With the time that the probes take to go in and out, a pause of about 2 ms. */
#define WINDOW_NS (1400 * MICROSECOND)
/* Hardware breakpoints go in and out at once, so the whole pause can be a window. */
#define HARDWARE_WINDOW_NS (2 * MILLISECOND)
/* Among many processes that map the allocator, arming costs more than that. A window then lasts as
 * long as its arming, up to this, or most of the budget would buy no samples. */
#define LONGEST_BUSY_WINDOW_NS (5 * MILLISECOND)
/* A process that runs for less than this share of the time is seldom at work at the moment when a
 * window opens. Its windows last as long as a burst, so that they reach the end of a request. */
#define SLEEPER_CPU_SHARE 0.25

/* How long a window must last to become exact; it doubles with each relapse. */
#define QUIET_NS (2 * SECOND)
#define MOST_RELAPSES 5
#define RELAPSE_FORGOTTEN_NS (60 * SECOND)
#define MOST_PENDING_CLOSES 128
#define RETRY_NS (1 * SECOND)
/* Less than gdb takes from attaching to setting its first breakpoint, as a rule. */
#define REVIEW_NS (250 * MILLISECOND)
/* By perf, the time in uprobe_mmap() as a program maps libc: for the probes, and for each process
 * that has them. */
#define TOLL_NS (5 * MICROSECOND)
#define TOLL_PER_TRACE_NS (2 * MICROSECOND)
/* Long enough for the toll's bucket to empty. */
#define TOLL_PAUSE_NS (4 * SECOND)
#define NEVER INT64_MAX

static int64_t burst_ns(const struct target *target)
{
	return (int64_t)(target->budget * BURST_SHARE * BUDGET_PERIOD_NS);
}

static int64_t short_window_ns(const struct target *target)
{
	return MIN(WINDOW_NS, burst_ns(target));
}

static int64_t window_ns(const struct target *target)
{
	int64_t busy_ns = target->armed.by_hardware
				  ? HARDWARE_WINDOW_NS
				  : MIN(MAX(WINDOW_NS, target->arming_ns), LONGEST_BUSY_WINDOW_NS);
	return target->long_windows ? burst_ns(target) : MIN(busy_ns, burst_ns(target));
}

/* How long it takes to pay for `cost_ns`. */
static int64_t time_to_pay(const struct target *target, int64_t cost_ns)
{
	return cost_ns * target->trace->cost_factor;
}

static void share_budget(struct target *target)
{
	target->budget = target->order.budget / (1 + company_count_others(target->company));
	budget_set_share(target->trace, target->budget * STEADY_SHARE);
}

/* A debugger's breakpoint and a uprobe on one instruction undo each other. */
static bool yields_to_debugger(const struct target *target)
{
	return target->order.budget && company_debugger(target->order.task);
}

static int arm(struct governor *governor, struct target *target, enum trace_mode mode)
{
	if (!target_is_alive(&governor->targets, &target->order))
		return -ESRCH;
	/* BPF is told first, so that the thread cannot end unnoticed after it was looked at. */
	target->trace->task = target->order.task;
	pid_t task = target_live_task(target);
	target->ended_task = 0;
	if (!task)
		return -ESRCH;
	if (task != target->order.task)
		arming_disarm(target);
	target->trace->task = target->order.task = task;
	if (yields_to_debugger(target))
		return -EBUSY;
	return target->file_count ? arming_arm(&governor->targets.prober, target, mode) : -EAGAIN;
}

static void fail(struct target *target, int result)
{
	arming_disarm(target);
	target->trace->error = -result;
	target->timer_ns = MAX(clock_monotonic_ns() + RETRY_NS, (int64_t)target->trace->paid_at_ns);
}

static void open_trace(struct governor *governor, struct target *target, enum trace_mode mode)
{
	volatile struct trace *trace = target->trace;
	cpu_timer_clear(&target->cpu_timer);
	int result = arm(governor, target, mode);
	if (!target_is_alive(&governor->targets, &target->order)) {
		target_release(&governor->targets, target);
		return;
	}
	if (result) {
		fail(target, result);
		return;
	}
	int64_t now = clock_monotonic_ns();
	trace->error = 0;
	if (target->order.forked_ns && !trace->gap_ns)
		trace->gap_ns = now - target->order.forked_ns;
	trace->has_samples |= mode == TRACE_WINDOW;
	trace->credit_ns = budget_debt_ns(trace, now) + time_to_pay(target, window_ns(target));
	target->mode = mode;
	budget_publish(trace, mode, ++governor->epochs);

	target->opened_ns = now;
	int64_t caution_ns = target->order.is_new ? 0 : GUARD_CAUTIOUS_START_NS;
	target->timer_ns = mode == TRACE_WINDOW ? now + (QUIET_NS << target->relapses)
						: MAX(now + caution_ns, target->full_credit_ns);
}

/* A burst is paid for by there being no other for a whole period. */
static void forgive_burst(struct target *target, int64_t now)
{
	volatile struct trace *trace = target->trace;
	int64_t burst = MIN(time_to_pay(target, burst_ns(target)), (int64_t)trace->credit_ns);
	int64_t forgiven =
		MIN(burst, budget_debt_ns(trace, now)) - time_to_pay(target, window_ns(target));
	if (forgiven > 0) {
		trace->paid_at_ns -= forgiven;
		target->full_credit_ns = now + BUDGET_PERIOD_NS;
	}
}

static void close_trace(struct target *target)
{
	volatile struct trace *trace = target->trace;
	arming_disarm(target);
	trace->has_samples = true;
	target->closed_ns = clock_monotonic_ns();
	target->closed_cpu_ns = clock_process_cpu_ns(target->order.pid);
	target->timer_ns = target->closed_ns + time_to_pay(target, short_window_ns(target)) / 4;
}

static bool has_mostly_slept(const struct target *target, int64_t now)
{
	double cpu_ns = (double)(clock_process_cpu_ns(target->order.pid) - target->closed_cpu_ns);
	return cpu_ns < SLEEPER_CPU_SHARE * (double)(now - target->closed_ns);
}

static void handle_overflow(struct target *target, int64_t now)
{
	bool was_exact = target->mode == TRACE_EXACT;
	bool relapsed =
		target->trace->has_samples && now - target->opened_ns < RELAPSE_FORGOTTEN_NS;
	close_trace(target);
	if (!was_exact)
		return;
	target->relapses = relapsed ? MIN(target->relapses + 1, MOST_RELAPSES) : 0;
	forgive_burst(target, now);
}

/* Among very many processes, putting every probe in and taking it out again would hold the first
 * window back for half a minute. The target waits for little of that work, and only once. */
static void forgive_first_arming(struct target *target)
{
	uint64_t latest_ns = target->closed_ns + time_to_pay(target, burst_ns(target));
	if (!target->has_had_window && target->closed_ns && target->arming_ns > burst_ns(target) &&
	    target->trace->paid_at_ns > latest_ns)
		target->trace->paid_at_ns = latest_ns;
}

/* Windows come at random times, so that they cannot keep step with the target, and if possible
 * while it runs. */
static void open_window_when_paid(struct governor *governor, struct target *target, int64_t now)
{
	forgive_first_arming(target);
	int64_t period = time_to_pay(target, short_window_ns(target));
	int64_t paid_at = (int64_t)target->trace->paid_at_ns;
	int slot = (int)(target - governor->targets.all);
	bool waited = target->cpu_timer.is_set;
	cpu_timer_clear(&target->cpu_timer);
	if (closer_pending() > MOST_PENDING_CLOSES) {
		target->timer_ns = now + RETRY_NS;
	} else if (paid_at - period > now) {
		target->timer_ns = paid_at - (int64_t)(drand48() * (double)period);
	} else if (period && !waited &&
		   cpu_timer_set(&target->cpu_timer, target->order.pid, slot)) {
		target->timer_ns = MAX(paid_at, now) + period / 2;
	} else {
		target->has_had_window = true;
		target->long_windows =
			now >= target->full_credit_ns && has_mostly_slept(target, now);
		open_trace(governor, target, target->order.budget ? TRACE_WINDOW : TRACE_EXACT);
	}
}

static void run_timer(struct governor *governor, struct target *target, int64_t now)
{
	volatile struct trace *trace = target->trace;
	if (target->mode == TRACE_CLOSED) {
		open_window_when_paid(governor, target, now);
	} else if (target->mode == TRACE_WINDOW) {
		open_trace(governor, target, TRACE_EXACT);
	} else {
		trace->credit_ns =
			MAX((int64_t)trace->credit_ns, time_to_pay(target, burst_ns(target)));
		target->timer_ns = NEVER;
	}
}

/* Starts again at once, since no debt closed the trace. */
static void reopen(struct governor *governor, struct target *target)
{
	enum trace_mode mode = target->mode;
	arming_disarm(target);
	if (mode != TRACE_CLOSED)
		open_trace(governor, target, mode);
}

static void heed_bpf(struct governor *governor, struct target *target)
{
	volatile struct trace *trace = target->trace;
	if (trace->process_ended) {
		governor_release(governor, target->order.unique_id);
	} else if (trace->executed) {
		trace->executed = false;
		target_drop_executable(target);
		reopen(governor, target);
	} else if (trace->task_ended) {
		trace->task_ended = false;
		trace->has_samples = true;
		target->ended_task = target->order.task;
		reopen(governor, target);
	} else if (trace->forked || trace->mode == TRACE_CLOSED) {
		trace->forked = false;
		if (target->mode != TRACE_CLOSED)
			handle_overflow(target, clock_monotonic_ns());
	}
}

static void review(struct target *target)
{
	share_budget(target);
	if (target->mode != TRACE_CLOSED && yields_to_debugger(target)) {
		target->trace->has_samples = true;
		fail(target, -EBUSY);
	}
}

static bool has_uprobes(const struct target *target)
{
	return target->order.unique_id && target->mode != TRACE_CLOSED &&
	       !target->armed.by_hardware;
}

/* Probes stay out for a while if programs start so often that they pay too much for them. */
static void heed_toll(struct governor *governor)
{
	volatile struct exec_toll *toll = governor->targets.prober.programs->exec_toll;
	bool too_costly = toll->too_costly;
	int64_t traces = 0;
	EACH (target, governor->targets.all, MAX_TRACES) {
		if (too_costly && has_uprobes(target)) {
			close_trace(target);
			target->timer_ns = target->closed_ns + TOLL_PAUSE_NS;
		}
		traces += has_uprobes(target);
	}
	toll->cost_ns = traces && toll->cost_factor ? TOLL_NS + traces * TOLL_PER_TRACE_NS : 0;
	if (too_costly)
		toll->too_costly = false;
}

int64_t governor_run(struct governor *governor)
{
	int64_t next = NEVER;
	bool review_due = governor->review_ns <= clock_monotonic_ns();
	if (review_due)
		governor->review_ns = clock_monotonic_ns() + REVIEW_NS;
	/* Probes come out of all before any go in, which takes longer. */
	EACH (target, governor->targets.all, MAX_TRACES)
		if (target->order.unique_id)
			heed_bpf(governor, target);
	EACH (target, governor->targets.all, MAX_TRACES) {
		if (target->order.unique_id && review_due)
			review(target);
		if (target->order.unique_id && target->timer_ns <= clock_monotonic_ns())
			run_timer(governor, target, clock_monotonic_ns());
	}
	heed_toll(governor);
	EACH (target, governor->targets.all, MAX_TRACES)
		if (target->order.unique_id)
			next = MIN(next, MIN(target->timer_ns, governor->review_ns));
	return next;
}

void governor_cpu_timer_expired(struct governor *governor, int slot)
{
	struct target *target = &governor->targets.all[slot % MAX_TRACES];
	if (target->cpu_timer.is_set)
		target->timer_ns = 0;
}

static void change_order(struct governor *governor, struct target *target,
			 const struct trace_order *order)
{
	pid_t task = target->order.task;
	target->order = *order;
	target->order.task = task;
	share_budget(target);
	if (target->trace->error == EAGAIN)
		open_trace(governor, target, TRACE_EXACT);
	else if (target->mode == TRACE_EXACT &&
		 arming_arm(&governor->targets.prober, target, TRACE_EXACT))
		close_trace(target);
}

void governor_trace(struct governor *governor, const struct trace_order *order)
{
	struct targets *targets = &governor->targets;
	struct target *known = target_find(targets, order->unique_id);
	struct target *target = known || targets->costs.error ? known : target_new(targets, order);
	EACH (file, order->files, target ? order->file_count : 0)
		target_add_file(target,
				(struct target_file){probe_files_find(&targets->prober, file->id),
						     .is_executable = file->is_executable});
	if (known) {
		change_order(governor, target, order);
	} else if (target) {
		share_budget(target);
		open_trace(governor, target, TRACE_EXACT);
	}
	probe_files_drop_unused(&targets->prober);
}

/* The child has a copy of its parent's breakpoints. Either it is traced too, or the parent's
 * probes come out, which takes them out of the child as well. */
void governor_follow_fork(struct governor *governor, const struct fork_alarm *alarm)
{
	struct targets *targets = &governor->targets;
	struct target *parent = target_find(targets, alarm->parent_unique_id);
	if (!parent || parent->mode == TRACE_CLOSED || target_find(targets, alarm->unique_id))
		return;
	struct trace_order order = parent->order;
	order.unique_id = alarm->unique_id;
	order.tgid = alarm->tgid;
	order.pid = order.task = (pid_t)alarm->pid;
	order.forked_ns = (int64_t)alarm->time_ns;
	order.is_new = true;
	struct target *child = parent->mode == TRACE_EXACT ? target_new(targets, &order) : NULL;
	if (!child) {
		if (order.budget && target_is_alive(targets, &order))
			close_trace(parent);
		return;
	}
	EACH (use, parent->files, parent->file_count)
		target_add_file(child, *use);
	child->arming_ns = parent->arming_ns;
	share_budget(child);
	open_trace(governor, child, TRACE_EXACT);
}

void governor_release(struct governor *governor, uint64_t unique_id)
{
	struct target *target = unique_id ? target_find(&governor->targets, unique_id) : NULL;
	if (target)
		target_release(&governor->targets, target);
	probe_files_drop_unused(&governor->targets.prober);
}

void governor_release_all(struct governor *governor)
{
	EACH (target, governor->targets.all, MAX_TRACES)
		governor_release(governor, target->order.unique_id);
}
