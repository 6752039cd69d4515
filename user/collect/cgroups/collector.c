/* Reads the memory limits of the processes' cgroups. */
#include "collect/collectors.h"

#define SLOW_LIMIT_AGE_NS (60 * SECOND)

static void *plan(const struct collection *collection)
{
	struct ledger *ledger = collection->ledger;
	for (struct tracked *process = ledger->processes; process; process = process->hh.next)
		if (process->selected && process->state == PROCESS_RUNNING)
			cgroups_refresh(&ledger->cgroups, process->identity.cgroup,
					process->attention.attended ||
							process->image->sizes.heap_rise.per_second
						? SECOND / 2
						: SLOW_LIMIT_AGE_NS);
	return NULL;
}

const struct collector cgroups_collector = {"cgroups", .each_round = true, .plan = plan};
