/* Chooses which of a target's probes go in, and in what order. The governor says when. */
#pragma once

#include "collect/probes/governor.h"

/* Tells BPF what each kind of hit costs the target. */
void arming_price(const struct governor *governor, struct target *target);
/* Puts in the probes that are missing, and charges the work. */
int arming_arm(struct governor *governor, struct target *target, enum trace_mode mode);
void arming_disarm(struct target *target);
