#include "collect/probes/arming.h"

#include "base/clock.h"
#include "collect/probes/closer.h"

/* Traps cost more among real work than in the loop that measured them. */
#define TRAP_MARGIN 1.1
/* Where arming is slower than this, most windows leave out the probes never seen hit. */
#define SLOW_ARMING_NS (175 * MICROSECOND)
#define FULL_WINDOW_EVERY 8

#define WINDOW_ROLES (ALL_ROLES & ~ROLE_BIT(ROLE_VALLOC))
#define BUSIEST_ROLES (ROLE_BIT(ROLE_MALLOC) | ROLE_BIT(ROLE_FREE) | ROLE_BIT(ROLE_EXIT))

void arming_price(const struct governor *governor, struct target *target)
{
	const struct probe_costs *costs = &governor->costs;
	volatile struct trace *trace = target->trace;
	trace->emulated_ns = (uint32_t)(costs->emulated_ns * TRAP_MARGIN);
	trace->stepped_ns = (uint32_t)(costs->stepped_ns * TRAP_MARGIN);
}

static struct arming arming_of(const struct target *target, struct roles roles)
{
	return (struct arming){target->order.pid, target->order.task, roles, target->busy};
}

static int arm_roles(struct governor *governor, struct target *target, struct roles roles,
		     bool window)
{
	int result = 0;
	EACH (use, target->files, target->file_count) {
		struct roles *armed = &use->armed_roles;
		const struct arming arming =
			arming_of(target, (struct roles){roles.busy & ~armed->busy,
							 roles.idle & ~armed->idle});
		if (result || (window && !use->in_windows))
			continue;
		result = prober_arm(&governor->prober, use->file, &arming, &target->armed);
		*armed = (struct roles){armed->busy | roles.busy, armed->idle | roles.idle};
	}
	return result;
}

static bool any_hit(const struct hit_points *points)
{
	uint64_t any = 0;
	EACH (word, points->words, HIT_WORDS)
		any |= *word;
	return any;
}

int arming_arm(struct governor *governor, struct target *target, enum trace_mode mode)
{
	bool fresh = !target->armed.count;
	if (fresh)
		target->busy = target->trace->hit;
	bool window = mode == TRACE_WINDOW, knows_busy = any_hit(&target->busy);
	bool slow = target->arming_ns > SLOW_ARMING_NS;
	bool partial = window && slow && knows_busy && ++target->windows % FULL_WINDOW_EVERY != 0;
	uint32_t roles = window ? WINDOW_ROLES : ALL_ROLES;
	const struct arming all = arming_of(target, (struct roles){roles, roles});

	int result = 0;
	EACH (use, target->files, target->file_count)
		result = result ? result : prober_prepare(&governor->prober, use->file, &all);

	/* The kernel visits every process that maps the file, for each probe. The target pays for
	 * its busy probes all that while, so they go in last and come out first. */
	int64_t began = clock_thread_cpu_ns();
	const struct roles idle = {.idle = knows_busy ? roles : roles & ~BUSIEST_ROLES};
	if (!result && !partial && (slow || !target->arming_ns))
		result = arm_roles(governor, target, idle, window);
	if (!result)
		result = arm_roles(governor, target, (struct roles){roles, partial ? 0 : roles},
				   window);
	int64_t cost = clock_thread_cpu_ns() - began;
	if (fresh && !partial)
		target->arming_ns = cost;
	closer_charge(target->trace, cost);
	return result;
}

void arming_disarm(struct target *target)
{
	target->trace->mode = target->mode = TRACE_CLOSED;
	prober_disarm(&target->armed, target->trace);
	EACH (use, target->files, target->file_count)
		use->armed_roles = (struct roles){0};
}
