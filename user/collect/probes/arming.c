#include "collect/probes/arming.h"

#include "base/clock.h"
#include "collect/probes/breakpoints.h"
#include "collect/probes/budget.h"

/* Most windows leave out the files in which no probe was ever hit, such as a libc whose malloc is
 * replaced. Where arming is slower than this, they leave out every such probe. */
#define SLOW_ARMING_NS (175 * MICROSECOND)
/* A window with every probe comes as often as adds this much to the arming of each window. */
#define FULL_ARMING_SHARE_NS (800 * MICROSECOND)
#define FEWEST_WINDOWS_APART 8
#define MOST_WINDOWS_APART 32
/* Where arming every probe is slower than this, hardware breakpoints get more samples, for all that
 * a hit costs more. Their windows are short, so more of them pass between two full ones. */
#define CROWDED_ARMING_NS (8 * MILLISECOND)
#define HARDWARE_WINDOWS_PER_WINDOW 8

#define WINDOW_ROLES (ALL_ROLES & ~ROLE_BIT(ROLE_VALLOC))
#define BUSIEST_ROLES (ROLE_BIT(ROLE_MALLOC) | ROLE_BIT(ROLE_FREE) | ROLE_BIT(ROLE_EXIT))

static struct arming arming_of(const struct target *target, struct roles roles)
{
	return (struct arming){target->order.pid, target->order.task, roles, target->busy};
}

static int arm_roles(struct prober *prober, struct target *target, struct roles roles,
		     bool every_file)
{
	int result = 0;
	EACH (use, target->files, target->file_count) {
		struct roles *armed = &use->armed_roles;
		const struct arming arming =
			arming_of(target, (struct roles){roles.busy & ~armed->busy,
							 roles.idle & ~armed->idle});
		if (result ||
		    !(every_file || target->busy.files >> use->file->id % PROBE_FILE_TAGS & 1))
			continue;
		result = prober_arm(prober, use->file, &arming, &target->armed);
		*armed = (struct roles){armed->busy | roles.busy, armed->idle | roles.idle};
	}
	return result;
}

static bool is_full_window_due(struct target *target)
{
	int64_t apart = MAX(target->arming_ns / FULL_ARMING_SHARE_NS, FEWEST_WINDOWS_APART);
	apart = MIN(apart, MOST_WINDOWS_APART) *
		(target->uses_hardware ? HARDWARE_WINDOWS_PER_WINDOW : 1);
	if (++target->windows < apart)
		return false;
	target->windows = 0;
	return true;
}

static bool arm_hardware(const struct prober *prober, struct target *target)
{
	const struct hot_points hot = target->trace->hot;
	int64_t began = clock_thread_cpu_ns();
	target->uses_hardware = target->arming_ns > CROWDED_ARMING_NS &&
				breakpoints_arm(prober, target->order.pid, &hot, &target->armed);
	budget_charge(target->trace, clock_thread_cpu_ns() - began);
	return target->uses_hardware;
}

int arming_arm(struct prober *prober, struct target *target, enum trace_mode mode)
{
	if (target->armed.by_hardware)
		prober_disarm(&target->armed, target->trace);
	bool fresh = !target->armed.count;
	if (fresh)
		target->busy = target->trace->hit;
	bool window = mode == TRACE_WINDOW, knows_busy = target->busy.files;
	bool full = !window || !knows_busy || is_full_window_due(target);
	bool slow = target->arming_ns > SLOW_ARMING_NS, partial = slow && !full;
	if (partial && fresh && arm_hardware(prober, target))
		return 0;
	uint32_t roles = window ? WINDOW_ROLES : ALL_ROLES;
	const struct arming all = arming_of(target, (struct roles){roles, roles});

	int result = 0;
	EACH (use, target->files, target->file_count)
		result = result ? result : prober_prepare(prober, use->file, &all);

	/* The kernel visits every process that maps the file, for each probe. The target pays for
	 * its busy probes all that while, so they go in last and come out first. */
	int64_t began = clock_thread_cpu_ns();
	const struct roles idle = {.idle = knows_busy ? roles : roles & ~BUSIEST_ROLES};
	if (!result && !partial && (slow || !target->arming_ns))
		result = arm_roles(prober, target, idle, full);
	if (!result)
		result =
			arm_roles(prober, target, (struct roles){roles, partial ? 0 : roles}, full);
	int64_t cost = clock_thread_cpu_ns() - began;
	if (fresh && !partial)
		target->arming_ns = cost;
	budget_charge(target->trace, cost);
	return result;
}

void arming_disarm(struct target *target)
{
	target->trace->mode = target->mode = TRACE_CLOSED;
	target->trace->task = 0;
	prober_disarm(&target->armed, target->trace);
	EACH (use, target->files, target->file_count)
		use->armed_roles = (struct roles){0};
}
