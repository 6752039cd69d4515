/* While a probe is registered on libc, the kernel considers it for every program that is started on
 * the host. This holds what those programs pay to a share of each CPU's time. */
#pragma once

#include "bpf/budget.bpf.h"

/* For each CPU, the time at which its bucket is paid for. */
MAP(toll_buckets, PERCPU_ARRAY, __u32, __u64, 1, 0);

static __always_inline void charge_exec_for_probes(void)
{
	__u32 zero = 0;
	struct exec_toll *toll = bpf_map_lookup_elem(&exec_toll, &zero);
	__u64 *paid_at_ns = bpf_map_lookup_elem(&toll_buckets, &zero);
	if (!toll || !paid_at_ns || !toll->cost_ns || toll->too_costly)
		return;
	if (bucket_add(paid_at_ns, bpf_ktime_get_ns(), (__u64)toll->cost_ns * toll->cost_factor) >
	    HOOK_BURST_NS * toll->cost_factor) {
		toll->too_costly = true;
		wake_guard();
	}
}
