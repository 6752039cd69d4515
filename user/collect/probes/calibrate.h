#pragma once

#include "collect/probes/guard.h"
#include "collect/probes/prober.h"

/* Probes a throwaway child, to learn what a hit costs here. */
struct probe_costs calibrate(struct prober *prober);
