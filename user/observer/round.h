/* One round: read the kernel's figures, judge them, and choose whom to trace next. */
#pragma once

#include "observer/state.h"

/* The caller holds `round_lock`, and not `lock`. */
void round_run(struct observer *observer);
/* The share of a process's time that watching it has lately taken. */
double round_overhead_percent(const struct tracked *process);
