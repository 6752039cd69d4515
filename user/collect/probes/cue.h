/* A cue tells the guard when a process is on a CPU. A window that opens while the process sleeps
 * sees only how its bursts of work begin, and never the calls that come late in them. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/basics.h"

struct cue {
	timer_t timer;
	bool is_set;
};

/* The descriptor that cues arrive on, or a negative errno. The caller blocks every signal. */
int cues_open(void);
/* The slot of the next cue that has arrived, or -1. */
int cues_take(int fd);

/* It comes at the first timer tick that finds the process running. False if it cannot be set. */
bool cue_set(struct cue *cue, pid_t pid, int slot);
void cue_clear(struct cue *cue);
