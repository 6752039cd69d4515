/* Says in plain sentences what a process's figures mean, and what to do next. */
#pragma once

#include "analysis/trend.h"
#include "snapshot/snapshot.h"

/* What the snapshot does not hold. */
struct finding_context {
	struct rise heap_rise, private_rise;
	double traced_seconds;
	/* The site with the most anonymous memory that is mapped and not resident. */
	const struct site *sparsest;
	int64_t sparse_mapped_bytes, sparse_resident_bytes;
};

/* The process's sites must be sorted and named. */
void findings_add(struct snapshot *snapshot, struct process *process,
		  const struct finding_context *context);
