#pragma once

#include <pthread.h>
#include <time.h>

#include "base/basics.h"

/* Returns at a signal, or when the monotonic clock reaches `deadline_ns`. */
static inline void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
	const struct timespec deadline = {deadline_ns / SECOND, deadline_ns % SECOND};
	if (deadline_ns > 0)
		pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}
