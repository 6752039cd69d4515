/* Everything that happens before the observer's threads begin. */
#pragma once

#include "observer/state.h"

/* Loads the programs, starts the guard, and attaches to the processes that are there. */
int start_collecting(struct observer *observer, const struct observer_settings *settings,
		     struct error *error);
