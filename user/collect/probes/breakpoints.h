/* Hardware breakpoints in place of uprobes. A hit costs more, but arming them changes no code and
 * visits no other process, so it is quick however many map the allocator. */
#pragma once

#include "collect/probes/prober.h"

/* Puts them on the hot points in every thread of `pid`. False, with none left in, if the points or
 * the threads are too many, or the kernel refuses. */
bool breakpoints_arm(const struct prober *prober, pid_t pid, const struct hot_points *hot,
		     struct armed *armed);
