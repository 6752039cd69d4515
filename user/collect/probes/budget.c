#include "collect/probes/budget.h"

#include <math.h>

#include "base/clock.h"

void budget_charge(volatile struct trace *trace, int64_t cost_ns)
{
	uint64_t now = clock_monotonic_ns();
	if (trace->paid_at_ns < now)
		trace->paid_at_ns = now;
	__atomic_fetch_add(&trace->paid_at_ns, cost_ns * trace->cost_factor, __ATOMIC_RELAXED);
	__atomic_fetch_add(&trace->spent_ns, cost_ns, __ATOMIC_RELAXED);
}

int64_t budget_debt_ns(const volatile struct trace *trace, int64_t now_ns)
{
	int64_t paid_at_ns = (int64_t)trace->paid_at_ns;
	return MAX(paid_at_ns - now_ns, 0);
}

void budget_set_share(volatile struct trace *trace, double share)
{
	uint32_t old = trace->cost_factor, factor = share ? (uint32_t)ceil(1 / share) : 0;
	trace->cost_factor = factor;
	if (!old || old == factor)
		return;
	int64_t now = clock_monotonic_ns();
	trace->paid_at_ns = now + budget_debt_ns(trace, now) / old * factor;
	trace->credit_ns = trace->credit_ns / old * factor;
}

void budget_publish(volatile struct trace *trace, enum trace_mode mode, uint32_t epoch)
{
	const struct trace next = {.mode = mode, .epoch = epoch};
	__atomic_store_n(&trace->mode_and_epoch, next.mode_and_epoch, __ATOMIC_RELEASE);
}

struct trace budget_read(const volatile struct trace *trace)
{
	uint64_t mode_and_epoch = __atomic_load_n(&trace->mode_and_epoch, __ATOMIC_ACQUIRE);
	struct trace copy = *trace;
	copy.mode_and_epoch = mode_and_epoch;
	return copy;
}
