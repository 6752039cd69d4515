#pragma once

#include "collect/probes/guard.h"
#include "collect/probes/prober.h"

/* Probes a throwaway child, to learn what a hit costs here and whether a return probe kills a
 * process that has a seccomp filter. */
struct probe_costs calibrate(struct prober *prober);
