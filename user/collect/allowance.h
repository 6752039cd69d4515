/* A share of one core for some work, of which a little may be spent ahead. */
#pragma once

#include "base/clock.h"

/* Zeroed, it has all its credit. */
struct allowance {
	int64_t paid_at_ns;
};

static inline bool allowance_is_left(const struct allowance *allowance, double share,
				     int64_t credit_ns)
{
	return (double)(allowance->paid_at_ns - clock_monotonic_ns()) * share <= (double)credit_ns;
}

static inline void allowance_spend(struct allowance *allowance, double share, int64_t cpu_ns)
{
	allowance->paid_at_ns = MAX(allowance->paid_at_ns, clock_monotonic_ns()) +
				(int64_t)((double)cpu_ns / share);
}
