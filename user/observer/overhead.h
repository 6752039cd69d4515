/* What watching a process has lately cost it. */
#pragma once

#include "ledger/ledger.h"

/* Runs each round, for each process that is attended. */
void overhead_note(struct tracked *process, int64_t now);
/* As a share of its time. memwatch started `started_boottime_ms` after the host did. */
double overhead_percent(const struct tracked *process, int64_t started_boottime_ms);
