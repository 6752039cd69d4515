/* One pass of the task iterator: every watched process and its size. */
#pragma once

#include "ledger/ledger.h"

struct listing {
	struct process_record *processes;
	size_t process_count;
	struct thread_record *threads;
	size_t thread_count;
};

/* Touches no table of the ledger. */
int listing_read(struct listing *listing, const struct programs *programs);
/* Call it after the ring has been drained. Empties the listing. */
void listing_apply(struct listing *listing, struct ledger *ledger);
/* Replaces the kernel's running counters, which lag, with the figures of /proc. */
void listing_refine(struct tracked *process);
