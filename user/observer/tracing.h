/* Tells the guard which files to probe in an attended process, and says why if there are none. */
#pragma once

#include "observer/state.h"

/* Sends an order if anything has changed. */
void tracing_order(struct observer *observer, struct tracked *process);
void tracing_release(struct observer *observer, struct tracked *process);
/* True if the guard has followed a fork to this process. */
bool tracing_has_slot(const struct observer *observer, const struct tracked *process);
/* Why the process's heap cannot be seen by any means, or null. */
const char *tracing_blindness(const struct observer *observer, const struct tracked *process);
