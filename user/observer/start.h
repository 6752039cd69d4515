/* Everything that happens before the first snapshot. */
#pragma once

#include "observer/state.h"

/* Loads the programs, starts the guard and the collectors, and attaches to what is running. */
int start_collecting(struct observer *observer, const struct observer_settings *settings,
		     struct error *error);
