/* Chooses the processes whose stacks are taken. With a selection, that is all of them, up to a
 * limit. Otherwise the few that grow take turns, and the one in focus always has a place. */
#pragma once

#include "observer/state.h"

/* Runs each round. */
void attention_choose(struct observer *observer);
/* Runs when a process begins, executes, moves or maps code. */
void attention_consider(struct observer *observer, struct tracked *process);
