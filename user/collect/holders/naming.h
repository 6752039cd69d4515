/* Turns the addresses in a search's report into named holders. This waits for workers. */
#pragma once

#include "collect/holders/program.h"
#include "collect/holders/session.h"
#include "ledger/holders.h"

/* Sets the items of `list`. */
void naming_fill(struct holder_list *list, const struct session *session,
		 const struct program *program, struct modules *modules);
