#include "analysis/named_holders.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/attribution.h"

struct gain {
	const struct runtime_holder *holder;
	double managed, in_malloc; /* bytes per second */
};

static int fastest_first(const void *left, const void *right)
{
	const struct gain *a = left, *b = right;
	return (a->managed < b->managed) - (a->managed > b->managed);
}

/* The rate is NAN after one search, and then counts as none. */
static double gain_since(const struct series *series, int64_t since_ns)
{
	return fmax(growth_rate_since(series, since_ns).per_second, 0);
}

struct holding named_holders_of(const struct runtime_record *record, const struct growth *heap)
{
	struct gain *gains = memory_new(record->holder_count + 1, sizeof(*gains)), *next = gains;
	EACH (holder, record->holders, record->holder_count)
		*next++ = (struct gain){holder, gain_since(&holder->managed_bytes, heap->since_ns),
					gain_since(&holder->malloc_bytes, heap->since_ns)};
	qsort(gains, record->holder_count, sizeof(*gains), fastest_first);
	size_t count = 0;
	double managed = 0;
	while (count < MIN(record->holder_count, NAMED_HOLDERS_MAX) &&
	       gains[count].managed > FURTHER_CAUSE * gains->managed)
		managed += gains[count++].managed;
	if (managed < MOSTLY * heap->rate.per_second)
		count = 0;

	struct holding holding = {0};
	/* Searches are few, so a burst between two may overstate a rate. The census bounds it. */
	EACH (gain, gains, count) {
		double per_second = (gain->managed + gain->in_malloc) *
				    fmin(heap->rate.per_second / managed, 1);
		holding.parts[holding.count].holder = gain->holder;
		holding.parts[holding.count++].per_second = per_second;
		holding.rate.per_second += per_second;
		holding.malloc_per_second += gain->in_malloc;
	}
	holding.rate.low = holding.rate.per_second * heap->rate.low / heap->rate.per_second;
	holding.rate.high = holding.rate.per_second * heap->rate.high / heap->rate.per_second;
	free(gains);
	return holding;
}
