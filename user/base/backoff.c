#include "base/backoff.h"

#include "base/clock.h"

#define FIRST_WAIT_NS SECOND
/* A failure that lasts then costs next to nothing, and its end is still noticed. */
#define LONGEST_WAIT_NS (300 * SECOND)

bool backoff_is_due(const struct backoff *backoff)
{
	return clock_monotonic_ns() >= backoff->due_ns;
}

void backoff_note_failure(struct backoff *backoff)
{
	int64_t now = clock_monotonic_ns();
	bool is_new = now - backoff->due_ns > LONGEST_WAIT_NS || !backoff->wait_ns;
	backoff->wait_ns = is_new ? FIRST_WAIT_NS : MIN(2 * backoff->wait_ns, LONGEST_WAIT_NS);
	backoff->due_ns = now + backoff->wait_ns;
}
