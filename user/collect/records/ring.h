/* Empties BPF's ring of records into the ledger. It never waits: a record that needs a file goes to
 * its image's backlog, and so do all that follow it. */
#pragma once

#include "collect/sources.h"

/* Sets `sources->ring`. */
int ring_open(struct sources *sources, struct ledger *ledger);
void ring_close(struct ring *ring);
/* Takes at least all that was in the ring when it was called. The ledger's lock must be held.
 * False if it stopped because the ring fills as fast as it empties. */
bool ring_drain(struct ring *ring);
