/* Makes a snapshot of the ledger. */
#pragma once

#include "observer/state.h"

enum composition {
	COMPOSE_LIVE,	 /* the top sites; each ended process once */
	COMPOSE_SUMMARY, /* the top sites; all ended processes */
	COMPOSE_FULL,	 /* everything */
};

/* The caller holds `round_lock`, and not `lock`. */
struct snapshot *compose(struct observer *observer, enum composition composition);
