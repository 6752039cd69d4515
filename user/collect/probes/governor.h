/* Decides, inside the guard, when each process's probes are in.
 *
 * A trace is open until its leaky bucket overflows; BPF then closes it and raises an alarm. It
 * opens again, as a window, when the debt is paid. A window that stays open becomes exact. */
#pragma once

#include "collect/probes/cue.h"
#include "collect/probes/guard.h"
#include "collect/probes/prober.h"

struct target {
	struct trace_order order; /* its unique_id is 0 if the slot is free */
	volatile struct trace *trace;
	struct {
		struct probe_file *file;
		bool in_windows;
		struct roles armed_roles;
	} files[GUARD_MAX_FILES];
	size_t file_count;
	struct armed armed;
	struct hit_points busy; /* as they were when the first of these probes went in */
	enum trace_mode mode;
	int64_t timer_ns;
	struct cue cue; /* set while a window is due, and waits for the process to run */
	int64_t opened_ns, full_credit_ns;
	int64_t arming_ns; /* what putting in every probe of a window costs */
	uint32_t windows, relapses;
	uint64_t parent_unique_id;
};

struct governor {
	struct prober prober;
	struct probe_costs costs;
	struct target targets[MAX_TRACES];
	uint32_t epochs;
};

void governor_trace(struct governor *governor, const struct trace_order *order);
void governor_alarm(struct governor *governor, const struct alarm *alarm);
void governor_cue(struct governor *governor, int slot);
/* Does what is due, and returns when the next thing is. */
int64_t governor_run_timers(struct governor *governor);
void governor_release(struct governor *governor, uint64_t unique_id);
void governor_release_all(struct governor *governor);
