/* Turns addresses into named frames. It has a worker of its own, since reading debug info is
 * slow and must not hold up unwinding. For one thread at a time. */
#pragma once

#include "collect/elf/modules.h"
#include "snapshot/snapshot.h"

struct namer {
	struct worker worker;
	uint64_t serial;
	int64_t deadline_ns;
	struct pool *pool;
};

/* Frames now go into `pool`. Addresses not met before stay unnamed after `deadline_ns`. */
void namer_begin(struct namer *namer, struct pool *pool, int64_t deadline_ns);
void namer_fill(struct namer *namer, const struct location *locations, size_t count,
		struct site *site);
void namer_forget(struct module *module);
