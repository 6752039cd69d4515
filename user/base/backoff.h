/* When to try again what has failed: after a second, then twice as long each time. */
#pragma once

#include <stdatomic.h>

#include "base/basics.h"

/* Zeroed, it is due. Any thread may use it. */
struct backoff {
	_Atomic int64_t wait_ns, due_ns;
};

bool backoff_is_due(const struct backoff *backoff);
void backoff_note_failure(struct backoff *backoff);
