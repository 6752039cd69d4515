#pragma once

#include "base/error.h"

/* Gives up, for good, every capability that the observer does not need. Capabilities belong to a
 * thread, so call it before starting any. */
int capabilities_drop(struct error *error);
