/* Makes a snapshot of the ledger, and changes nothing in it. */
#pragma once

#include "observer/state.h"

enum composition {
	COMPOSE_LIVE,	 /* the top sites; each ended process once */
	COMPOSE_SUMMARY, /* the top sites; all ended processes */
	COMPOSE_FULL,	 /* everything */
};

/* For the thread that runs rounds, which does not hold the lock. */
struct snapshot *compose(struct observer *observer, enum composition composition);
