/* Keeps a tree that forks flat out from paying for children that end at once.
 *
 * A child is followed from its fork while a bucket holds that all children share. Any other is
 * deferred: user space hears nothing of it until it has lived a while, or has ended. */
#pragma once

#include "bpf/budget.bpf.h"

/* What a followed child costs beyond what is measured: records, wake-ups and reading its files. */
#define CHILD_NS 500000
/* Following may take 0.5% of the time, in bursts of 64 children. */
#define CHILDREN_COST_FACTOR 200
#define CHILDREN_CREDIT_NS (64ULL * CHILD_NS * CHILDREN_COST_FACTOR)
/* A trace's first window and its arming are 0.2% of this. */
#define DEFERRED_NS 1000000000ULL
/* A child that lives as long as the budget's period has paid for itself. */
#define SHORT_LIFE_NS 10000000000ULL
/* The ends of processes that were never listed: 200 a second, in bursts of 2,000. */
#define END_SPACING_NS 5000000ULL
#define END_CREDIT_NS (2000 * END_SPACING_NS)

__u64 children_paid_at_ns, ends_paid_at_ns;

static __always_inline __u64 age_ns(const struct watched *process)
{
	return bpf_ktime_get_boot_ns() - process->start_boottime_ns;
}

static __always_inline bool admit(__u64 *paid_at_ns, __u64 credit_ns, __u64 time_ns)
{
	__u64 now = bpf_ktime_get_ns();
	if (!unpaced && *paid_at_ns > now + credit_ns)
		return false;
	bucket_add(paid_at_ns, now, time_ns);
	return true;
}

static __always_inline bool may_follow_child(void)
{
	return detail_everything && admit(&children_paid_at_ns, CHILDREN_CREDIT_NS,
					  (__u64)CHILD_NS * CHILDREN_COST_FACTOR);
}

static __always_inline bool is_still_deferred(const struct watched *process)
{
	return process->deferred && !process->failure_kinds && age_ns(process) < DEFERRED_NS;
}

/* `trace` may be null. */
static __always_inline void charge_ended_child(const struct watched *process,
					       const struct trace *trace)
{
	if (process->followed && age_ns(process) < SHORT_LIFE_NS)
		bucket_add(&children_paid_at_ns, bpf_ktime_get_ns(),
			   (process->counts.detail_ns + (trace ? trace->spent_ns : 0)) *
				   CHILDREN_COST_FACTOR);
}

static __always_inline bool may_report_end(const struct watched *process, bool oom_victim)
{
	return process->listed || process->followed || oom_victim ||
	       admit(&ends_paid_at_ns, END_CREDIT_NS, END_SPACING_NS);
}
