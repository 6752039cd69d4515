/* Empties the ring of records into the ledger. */
#pragma once

#include "observer/state.h"

int drain_open(struct observer *observer);
/* Takes at least all that was in the ring when it was called. The lock must be held. */
void drain_now(struct observer *observer);
/* The thread that does so whenever BPF asks. */
void *drain_run(void *observer);
