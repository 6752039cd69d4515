/* Which Python names hold the most memory. */
#pragma once

#include "collect/runtimes/python/reader.h"
#include "ledger/holders.h"

/* `yield` is called after each few milliseconds of work, and may sleep; false ends the search. */
struct holder_list python_holders_find(struct python_reader *reader, bool (*yield)(void *context),
				       void *context);
