#include "collect/probes/governor.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "collect/probes/arming.h"
#include "collect/probes/closer.h"

/* The budget holds over this period. Part of it flows steadily, part may go in one burst, and
 * the rest is left to mapping stacks and the census. */
#define BUDGET_PERIOD_NS (10 * SECOND)
#define STEADY_SHARE 0.75
#define BURST_SHARE 0.16
/* With the time that the probes take to go in and out, a pause of about 2 ms. */
#define WINDOW_NS (1400 * MICROSECOND)

/* How long a window must last to become exact; it doubles with each relapse. */
#define QUIET_NS (2 * SECOND)
#define MOST_RELAPSES 5
#define RELAPSE_FORGOTTEN_NS (60 * SECOND)
#define MOST_PENDING_CLOSES 128
#define RETRY_NS (1 * SECOND)
#define SHORT_LIFE_NS (1 * SECOND)
#define NEVER INT64_MAX

static struct target *find_target(struct governor *governor, uint64_t unique_id)
{
	EACH (target, governor->targets, MAX_TRACES)
		if (target->order.unique_id == unique_id)
			return target;
	return NULL;
}

static int64_t burst_ns(const struct target *target)
{
	return (int64_t)(target->order.budget * BURST_SHARE * BUDGET_PERIOD_NS);
}

static int64_t window_ns(const struct target *target)
{
	return MIN(WINDOW_NS, burst_ns(target));
}

static void set_prices(const struct governor *governor, struct target *target)
{
	double budget = target->order.budget;
	arming_price(governor, target);
	target->trace->stretch = budget ? (uint32_t)ceil(1 / (budget * STEADY_SHARE)) : 0;
}

static void release(struct governor *governor, struct target *target)
{
	uint32_t slot;
	int slots = governor->prober.programs->maps.slots;
	cue_clear(&target->cue);
	arming_disarm(target);
	if (!bpf_map_lookup_elem(slots, &target->order.tgid, &slot) &&
	    slot == target - governor->targets)
		bpf_map_delete_elem(slots, &target->order.tgid);
	EACH (use, target->files, target->file_count)
		use->file->users--;
	target->trace->unique_id = 0;
	*target = (struct target){0};
}

static bool is_alive(const struct governor *governor, const struct trace_order *order)
{
	struct watched process;
	return !bpf_map_lookup_elem(governor->prober.programs->maps.processes, &order->tgid,
				    &process) &&
	       process.unique_id == order->unique_id && !process.probe_page_lost;
}

static void open_trace(struct governor *governor, struct target *target, enum trace_mode mode)
{
	volatile struct trace *trace = target->trace;
	cue_clear(&target->cue);
	int result =
		is_alive(governor, &target->order) ? arming_arm(governor, target, mode) : -ESRCH;
	if (!is_alive(governor, &target->order)) {
		release(governor, target);
		return;
	}
	int64_t now = clock_monotonic_ns();
	trace->error = -result;
	if (result) {
		arming_disarm(target);
		target->timer_ns = MAX(now + RETRY_NS, (int64_t)trace->paid_at_ns);
		return;
	}
	if (target->order.forked_ns && !trace->gap_ns)
		trace->gap_ns = now - target->order.forked_ns;
	if (mode == TRACE_WINDOW)
		trace->has_samples = true;

	int64_t debt = MAX((int64_t)trace->paid_at_ns - now, 0);
	trace->credit_ns = debt + window_ns(target) * trace->stretch;
	/* In this order, or the observer might take the new epoch for one that has ended. */
	trace->mode = target->mode = mode;
	trace->epoch = ++governor->epochs;
	target->opened_ns = now;
	target->timer_ns = mode == TRACE_WINDOW ? now + (QUIET_NS << target->relapses)
			   : target->order.is_new
				   ? MAX(now, target->full_credit_ns)
				   : MAX(now + GUARD_CAUTIOUS_START_NS, target->full_credit_ns);
}

static void close_trace(struct target *target)
{
	volatile struct trace *trace = target->trace;
	int64_t now = clock_monotonic_ns();
	if (target->mode == TRACE_EXACT) {
		bool relapsed =
			trace->has_samples && now - target->opened_ns < RELAPSE_FORGOTTEN_NS;
		target->relapses = relapsed ? MIN(target->relapses + 1, MOST_RELAPSES) : 0;
		/* A burst is paid for by there being no other for a whole period. */
		int64_t burst = MIN(burst_ns(target) * trace->stretch, (int64_t)trace->credit_ns);
		int64_t debt = MAX((int64_t)trace->paid_at_ns - now, 0);
		int64_t forgiven = MIN(burst, debt) - window_ns(target) * trace->stretch;
		if (forgiven > 0) {
			trace->paid_at_ns -= forgiven;
			target->full_credit_ns = now + BUDGET_PERIOD_NS;
		}
	}
	arming_disarm(target);
	trace->has_samples = true;
	target->timer_ns = now + window_ns(target) * trace->stretch / 4;
}

/* Windows come at random times, so that they cannot keep step with the target, and if possible
 * while it runs. */
static void open_window_when_paid(struct governor *governor, struct target *target, int64_t now)
{
	int64_t period = window_ns(target) * target->trace->stretch;
	int64_t paid_at = (int64_t)target->trace->paid_at_ns;
	bool waited = target->cue.is_set;
	cue_clear(&target->cue);
	if (closer_pending() > MOST_PENDING_CLOSES)
		target->timer_ns = now + RETRY_NS;
	else if (paid_at - period > now)
		target->timer_ns = paid_at - (int64_t)(drand48() * (double)period);
	else if (period && !waited &&
		 cue_set(&target->cue, target->order.pid, (int)(target - governor->targets)))
		target->timer_ns = MAX(paid_at, now) + period / 2;
	else
		open_trace(governor, target, target->order.budget ? TRACE_WINDOW : TRACE_EXACT);
}

static void run_timer(struct governor *governor, struct target *target, int64_t now)
{
	volatile struct trace *trace = target->trace;
	if (target->mode == TRACE_CLOSED) {
		open_window_when_paid(governor, target, now);
	} else if (trace->mode == TRACE_CLOSED) {
		close_trace(target);
	} else if (target->mode == TRACE_WINDOW) {
		open_trace(governor, target, TRACE_EXACT);
	} else {
		trace->credit_ns =
			MAX((int64_t)trace->credit_ns, burst_ns(target) * trace->stretch);
		target->timer_ns = NEVER;
	}
}

void governor_cue(struct governor *governor, int slot)
{
	struct target *target = &governor->targets[slot % MAX_TRACES];
	if (target->cue.is_set)
		target->timer_ns = 0;
}

int64_t governor_run_timers(struct governor *governor)
{
	int64_t next = clock_monotonic_ns() + 60 * SECOND;
	EACH (target, governor->targets, MAX_TRACES) {
		if (target->order.unique_id && target->timer_ns <= clock_monotonic_ns())
			run_timer(governor, target, clock_monotonic_ns());
		if (target->order.unique_id)
			next = MIN(next, target->timer_ns);
	}
	return next;
}

static void add_file(struct target *target, struct probe_file *file, bool in_windows)
{
	size_t index = 0;
	while (index < target->file_count && target->files[index].file != file)
		index++;
	if (!file || index == GUARD_MAX_FILES)
		return;
	if (index == target->file_count) {
		target->files[target->file_count++].file = file;
		file->users++;
	}
	target->files[index].in_windows = in_windows;
}

static struct target *new_target(struct governor *governor, const struct trace_order *order)
{
	struct target *target = find_target(governor, 0);
	if (!target || (order->budget && target - governor->targets >= GUARD_MAX_BUDGETED))
		return NULL;
	uint32_t slot = (uint32_t)(target - governor->targets);
	const struct programs *programs = governor->prober.programs;
	*target = (struct target){.order = *order, .trace = &programs->traces[slot]};
	*target->trace = (struct trace){.unique_id = order->unique_id, .tgid = order->tgid};
	if (is_alive(governor, order) &&
	    !bpf_map_update_elem(programs->maps.slots, &order->tgid, &slot, BPF_ANY))
		return target;
	release(governor, target);
	return NULL;
}

static void change_order(struct governor *governor, struct target *target,
			 const struct trace_order *order)
{
	bool rearm = target->armed.by_events && order->task != target->order.task;
	if (rearm)
		arming_disarm(target);
	/* The bucket's level is kept in units of its stretch. */
	uint32_t stretch = target->trace->stretch;
	target->order = *order;
	set_prices(governor, target);
	if (stretch && stretch != target->trace->stretch) {
		int64_t now = clock_monotonic_ns();
		int64_t debt = MAX((int64_t)target->trace->paid_at_ns - now, 0);
		target->trace->paid_at_ns = now + debt / stretch * target->trace->stretch;
		target->trace->credit_ns =
			target->trace->credit_ns / stretch * target->trace->stretch;
	}
	if (rearm) {
		target->trace->has_samples = true;
		open_trace(governor, target, TRACE_EXACT);
	} else if (target->mode == TRACE_EXACT && arming_arm(governor, target, TRACE_EXACT)) {
		close_trace(target);
	}
}

void governor_trace(struct governor *governor, const struct trace_order *order)
{
	struct target *known = find_target(governor, order->unique_id);
	struct target *target =
		known || governor->costs.error ? known : new_target(governor, order);
	if (target) {
		EACH (file, order->files, order->file_count)
			add_file(target, probe_files_find(&governor->prober, file->id),
				 file->in_windows);
		if (known) {
			change_order(governor, target, order);
		} else {
			set_prices(governor, target);
			open_trace(governor, target, TRACE_EXACT);
		}
	}
	probe_files_drop_unused(&governor->prober);
}

/* Short-lived children spend their parent's budget, or a shell script would pay many bursts. */
static void charge_parent(struct target *parent, int64_t cost_ns)
{
	volatile struct trace *trace = parent->trace;
	closer_charge(trace, cost_ns);
	if (parent->mode != TRACE_CLOSED && trace->stretch &&
	    trace->paid_at_ns > clock_monotonic_ns() + trace->credit_ns)
		close_trace(parent);
}

/* The child has a copy of its parent's breakpoints. Either it is traced too, or the parent's
 * probes come out, which takes them out of the child as well. */
static void follow_fork(struct governor *governor, struct target *parent, const struct alarm *alarm)
{
	struct trace_order order = parent->order;
	order.unique_id = alarm->child_unique_id;
	order.tgid = alarm->child_tgid;
	order.pid = order.task = (pid_t)alarm->child_pid;
	order.forked_ns = (int64_t)alarm->time_ns;
	order.is_new = true;
	if (parent->mode == TRACE_CLOSED ||
	    (order.unique_id && find_target(governor, order.unique_id)))
		return;
	bool follow = order.unique_id && order.follow_forks && parent->mode == TRACE_EXACT;
	struct target *child = follow ? new_target(governor, &order) : NULL;
	if (!child) {
		if (order.budget && (!order.unique_id || is_alive(governor, &order)))
			close_trace(parent);
		return;
	}
	EACH (use, parent->files, parent->file_count)
		add_file(child, use->file, use->in_windows);
	child->parent_unique_id = parent->order.unique_id;
	child->arming_ns = parent->arming_ns;
	set_prices(governor, child);
	int64_t began = clock_thread_cpu_ns();
	open_trace(governor, child, TRACE_EXACT);
	if (order.budget)
		charge_parent(parent, clock_thread_cpu_ns() - began);
}

static void end_target(struct governor *governor, struct target *target)
{
	struct target *parent =
		target->parent_unique_id ? find_target(governor, target->parent_unique_id) : NULL;
	if (parent && target->order.budget &&
	    clock_monotonic_ns() - target->order.forked_ns < SHORT_LIFE_NS)
		charge_parent(parent, (int64_t)target->trace->spent_ns);
	governor_release(governor, target->order.unique_id);
}

void governor_alarm(struct governor *governor, const struct alarm *alarm)
{
	struct target *target = &governor->targets[alarm->slot % MAX_TRACES];
	if (!alarm->unique_id || target->order.unique_id != alarm->unique_id)
		return;
	if (alarm->kind == ALARM_FORK)
		follow_fork(governor, target, alarm);
	else if (alarm->kind != ALARM_CLOSED)
		end_target(governor, target);
	else if (target->mode != TRACE_CLOSED)
		close_trace(target);
}

void governor_release(struct governor *governor, uint64_t unique_id)
{
	struct target *target = unique_id ? find_target(governor, unique_id) : NULL;
	if (target)
		release(governor, target);
	probe_files_drop_unused(&governor->prober);
}

void governor_release_all(struct governor *governor)
{
	EACH (target, governor->targets, MAX_TRACES)
		governor_release(governor, target->order.unique_id);
}
