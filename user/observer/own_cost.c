#include "observer/own_cost.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define SHORTEST_PERIOD_NS (500 * MILLISECOND)
#define MEMORY_PERIOD_NS (5 * SECOND)

static int64_t cpu_ns_of(pid_t pid)
{
	clockid_t clock;
	struct timespec used;
	if (!pid || clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
		return 0;
	return used.tv_sec * SECOND + used.tv_nsec;
}

/* The children's file pages are memwatch's own libraries, or page cache. */
static int64_t resident_bytes_of(pid_t pid, bool is_child)
{
	char status[4096];
	file_read(status, sizeof(status), "/proc/%d/status", pid);
	return MAX(file_field(status, is_child ? "RssAnon:" : "VmRSS:"), 0) * KIB;
}

struct observer_info own_cost_measure(struct observer *observer)
{
	struct own_cost *cost = &observer->own_cost;
	const struct ledger *ledger = &observer->ledger;
	const pid_t pids[COUNT_OF(cost->processes)] = {observer->self, observer->guard.pid,
						       ledger->modules.worker.pid,
						       observer->namer.worker.pid};
	int64_t now = clock_monotonic_ns();
	if (now - cost->measured_ns >= SHORTEST_PERIOD_NS) {
		int64_t used_ns = 0;
		for (size_t i = 0; i < COUNT_OF(pids); i++) {
			int64_t cpu_ns = cpu_ns_of(pids[i]);
			used_ns += MAX(cpu_ns - (cost->processes[i].pid == pids[i]
							 ? cost->processes[i].cpu_ns
							 : 0),
				       0);
			cost->processes[i].pid = pids[i];
			cost->processes[i].cpu_ns = cpu_ns;
		}
		cost->last.cpu_percent =
			cost->measured_ns
				? 100 * (double)used_ns / (double)(now - cost->measured_ns)
				: NAN;
		cost->measured_ns = now;
	}
	if (now - cost->memory_measured_ns >= MEMORY_PERIOD_NS || !cost->memory_measured_ns) {
		cost->memory_measured_ns = now;
		cost->last.map_bytes = programs_map_bytes(&ledger->programs);
		/* The ring is mapped twice over, and is counted among the maps. */
		cost->last.resident_bytes = -2 * (int64_t)observer->ring_bytes;
		for (size_t i = 0; i < COUNT_OF(pids); i++)
			cost->last.resident_bytes +=
				pids[i] ? resident_bytes_of(pids[i], i > 0) : 0;
		if (cost->last.resident_bytes <= 0)
			cost->last.resident_bytes = UNKNOWN;
	}

	struct losses lost = programs_losses(&ledger->programs);
	cost->last.version = MEMWATCH_VERSION;
	cost->last.lost.blocks = (int64_t)(lost.blocks + ledger->lost.blocks);
	cost->last.lost.stacks = (int64_t)(lost.stacks + ledger->lost.stacks);
	cost->last.lost.events = (int64_t)(lost.events + ledger->lost.events);
	cost->last.lost.processes = (int64_t)(lost.processes + ledger->lost.processes);
	return cost->last;
}
