/* A trace's leaky bucket and its state, as user space handles them. BPF does the same in
 * bpf/budget.bpf.h. */
#pragma once

#include "base/basics.h"
#include "bpf/shared.h"

/* Charges time that the process lost. Any thread of the guard or of memwatch may call it. */
void budget_charge(volatile struct trace *trace, int64_t cost_ns);
/* For how long from `now_ns` the process must lose nothing before its bucket is empty. */
int64_t budget_debt_ns(const volatile struct trace *trace, int64_t now_ns);
/* `share` is of the process's time, or 0 for no limit. What the bucket holds is kept. */
void budget_set_share(volatile struct trace *trace, double share);

/* Sets both at once, after all that was written before. */
void budget_publish(volatile struct trace *trace, enum trace_mode mode, uint32_t epoch);
/* A copy in which mode and epoch belong together, and the rest is no older than they are. */
struct trace budget_read(const volatile struct trace *trace);
