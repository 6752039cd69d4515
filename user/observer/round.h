/* One round: read the kernel's figures, judge them, and choose whom to trace next. */
#pragma once

#include "observer/state.h"

/* For the thread that runs rounds, which does not hold the lock. */
void round_run(struct observer *observer);
