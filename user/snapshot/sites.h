/* Sums of sites. */
#pragma once

#include "snapshot/snapshot.h"

/* Adds the figures of `site` to those of `sum`. What either does not know, the sum does not. */
void sites_add(struct site *sum, const struct site *site);
/* Keeps the first `top` sites of `process`, and sums the rest in one site of each kind. */
void sites_keep_top(struct process *process, size_t top);
