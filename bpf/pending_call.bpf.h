/* Tells whether a thread is still inside the allocator call that it was last seen to begin. The
 * call may have thrown or jumped out, or ended while the probes were out. */
#pragma once

#include "bpf/state.bpf.h"

/* With no return address on the stack to check, a call that has ended is known only by its age. */
#define LONGEST_CALL_NS 10000000

static __always_inline bool is_within_call(const struct pending_call *call,
					   const struct trace *trace, __u64 sp)
{
	if (call->epoch != trace->epoch || sp >= call->slot)
		return false;
#ifdef REG_LINK
	return bpf_ktime_get_ns() - call->entered_ns < LONGEST_CALL_NS;
#else
	/* If it has ended, its caller has since used the stack for something else. */
	__u64 return_address;
	return !bpf_probe_read_user(&return_address, sizeof(return_address), (void *)call->slot) &&
	       return_address - 1 == call->caller.pc;
#endif
}
