/* The metrics of the host and of its cgroups. */
#pragma once

#include <stdio.h>

#include "snapshot/snapshot.h"

/* At most `max_cgroups` get series: those with a finding, then the largest. */
void host_metrics_write(FILE *out, const struct snapshot *snapshot, size_t max_cgroups);
