/* What changed between two runs. */
#pragma once

#include "snapshot/snapshot.h"

/* Subtracts the amounts of `base` from those of `run`. Rates, findings and the like stay those of
 * `run`. Afterwards `run` points into `base`, and `base` is fit only to be freed after it. */
void difference_take(struct snapshot *run, struct snapshot *base, const char *base_name);
