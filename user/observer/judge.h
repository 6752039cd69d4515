/* Adds a round's figures to a process's history, and has the analysis judge them. */
#pragma once

#include "observer/state.h"

void judge_process(struct observer *observer, struct tracked *process, int64_t now,
		   int64_t unix_ms);
