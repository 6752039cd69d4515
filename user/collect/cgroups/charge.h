/* Reads what one cgroup is charged for, on v1 or v2. */
#pragma once

#include "ledger/memcgs.h"

/* What of the host bears on every cgroup. */
struct charge_context {
	int version;
	bool has_swap;
	int64_t reclaimable_slab_bytes;
};

/* False if the folder has no counters: the cgroup has gone, is the host's root, or is not under
 * the memory controller. */
bool charge_read(struct charge *charge, const char *folder, const struct charge_context *context);
