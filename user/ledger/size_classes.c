#include "ledger/size_classes.h"

/* No address space is larger, and sums below it cannot overflow. */
#define LARGEST_REQUEST_BYTES (1ULL << 57)

int64_t size_class_of(const struct size_classes *classes, uint64_t requested_bytes)
{
	uint64_t bytes = MIN(requested_bytes, LARGEST_REQUEST_BYTES) + classes->header_bytes;
	EACH (class, classes->bytes, classes->count)
		if (*class >= bytes)
			return *class;
	uint64_t step = MAX(classes->step_bytes, 1);
	if (classes->steps_per_doubling && bytes > 1) {
		uint64_t power_below = 1ULL << (63 - __builtin_clzll(bytes - 1));
		step = MAX(step, power_below / classes->steps_per_doubling);
	}
	return (int64_t)roundup(bytes, step);
}
