/* Reads what BPF has aggregated in its maps: exact traces and failed calls. */
#pragma once

#include "ledger/ledger.h"

struct site_entry {
	struct site_key key;
	struct site_totals totals;
};

struct totals {
	struct site_entry *entries;
	size_t count;
};

/* The order matters: what is read later must be at least as new. So read the traces, begin,
 * read the sites and apply, draining the ring before each step but the third. */
void totals_read_traces(struct ledger *ledger);
void totals_begin(struct ledger *ledger);
/* Touches no table of the ledger. */
void totals_read_sites(struct totals *totals, const struct programs *programs);
/* Gives each callsite its exact totals. Those of a trace that has ended leave the maps, and its
 * blocks become samples. Empties `totals`. */
void totals_apply(struct totals *totals, struct ledger *ledger);

void totals_read_failures(struct ledger *ledger);
