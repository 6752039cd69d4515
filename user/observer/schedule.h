/* Runs the collectors, and acts on what they bring. But for starting and freeing, each function is
 * called with the lock held. */
#pragma once

#include "observer/state.h"

/* Starts the thread that drains the ring, and those of the collectors. */
int schedule_start(struct observer *observer, struct error *error);
/* Once they have ended. */
void schedule_free(struct observer *observer);

/* Runs each collector of a round once. It lets go of the lock while they read. */
void schedule_collect_round(struct observer *observer);
/* Applies the policy to the processes that have changed, and wakes the collectors that have urgent
 * work. It follows every change to the ledger, before the lock is let go. */
void schedule_react(struct observer *observer);
/* Has every collector with threads plan again. */
void schedule_wake_all(struct observer *observer);
/* Waits, with the lock let go, until no work that snapshots wait for is left. */
void schedule_await(struct observer *observer, int64_t deadline_ns);

void schedule_free_image(struct observer *observer, struct image *image);
