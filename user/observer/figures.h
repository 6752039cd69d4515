/* Copies one process from the ledger into a snapshot: all but its sites and findings. */
#pragma once

#include "observer/state.h"

void figures_fill(struct observer *observer, struct snapshot *snapshot, struct process *out,
		  const struct tracked *process);
