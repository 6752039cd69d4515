/* Arithmetic on figures that may be UNKNOWN. A result that does not fit is UNKNOWN too. */
#pragma once

#include "base/basics.h"

static inline int64_t amount_add(int64_t a, int64_t b)
{
	int64_t sum;
	return a == UNKNOWN || b == UNKNOWN || __builtin_add_overflow(a, b, &sum) ? UNKNOWN : sum;
}

static inline int64_t amount_subtract(int64_t a, int64_t b)
{
	return b == UNKNOWN ? UNKNOWN : amount_add(a, -b);
}

static inline int64_t amount_multiply(int64_t a, int64_t b)
{
	int64_t product;
	return a == UNKNOWN || b == UNKNOWN || __builtin_mul_overflow(a, b, &product) ? UNKNOWN
										      : product;
}
