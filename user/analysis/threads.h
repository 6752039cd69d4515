/* Memory that is there because threads were started. */
#pragma once

#include "snapshot/site.h"

/* The frame that called pthread_create, or null if the site lies under no such call. */
const struct frame *threads_starter(const struct site *site);

/* True for threads' stacks and thread-local data. */
static inline bool threads_made_by(const struct site *site)
{
	return threads_starter(site);
}
