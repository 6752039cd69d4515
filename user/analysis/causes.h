/* What the findings of cgroups and of the host share: who is behind a part of their memory. */
#pragma once

#include "analysis/growth.h"
#include "ledger/consumers.h"
#include "snapshot/snapshot.h"

/* Whether `series` has gained about what `growth` has, in the same time: half as much at least. */
bool causes_explains(const struct series *series, int64_t unit_bytes, struct growth growth);
/* The slab cache or tmpfs that grows as `growth` does, or null. */
const struct consumer *causes_consumer(const struct consumers *consumers, struct growth growth);
/* ", in /dev/shm, where /dev/shm/x was written last", or nothing. */
const char *causes_tmpfs_text(struct pool *pool, const struct consumer *mount);
/* Gives a finding the start and rate of a growth in bytes, if there is any. */
void causes_date(struct finding *finding, struct growth growth, const struct snapshot *snapshot,
		 int64_t now_ns);
/* Appends to a list of findings that is allocated from the snapshot's pool. */
struct finding *causes_report(struct snapshot *snapshot, struct finding **findings, size_t *count,
			      struct finding finding);
