/* Takes the stack at each hit of a watchpoint. The other calls of the process pay nothing. */
#pragma once

#include "bpf/aim.h"
#include "bpf/budget.bpf.h"
#include "bpf/stacks.bpf.h"

/* By image. */
MAP(aim_intervals, HASH, __u64, struct aim_interval, MAX_TRACES, 0);

static __always_inline void note_pause(struct aim_interval *interval, __u64 now)
{
	struct task_struct *task = current_task();
	__u64 sleeps = BPF_CORE_READ(task, nvcsw);
	__u32 tid = current_tid();
	if (now - interval->latest_hit_ns > AIM_PAUSE_NS) {
		interval->pauses++;
		interval->sleeps +=
			tid == interval->latest_tid && sleeps != interval->latest_sleeps;
	}
	interval->latest_hit_ns = now;
	interval->latest_sleeps = sleeps;
	interval->latest_tid = tid;
}

/* The kernel rewrites reads of the context, which starts with the user's registers. */
static __always_inline void record_hit(const struct pt_regs *regs, const struct watched *process,
				       __u64 now)
{
	__u64 image = process->image;
	struct aim_interval *interval = bpf_map_lookup_elem(&aim_intervals, &image);
	if (!interval || interval->ended_ns)
		return;
	struct thread *thread = own_thread();
	ADD(interval->hits_left, -1);
	if (!thread || interval->hits_left <= 0) {
		interval->ended_ns = now;
		return;
	}
	note_pause(interval, now);
	/* The trap comes after the instruction, so the unwind rule of the next one holds. */
	thread->walk.cursor = (struct cursor){regs->REG_PC, regs->REG_SP, regs->REG_FP, 0};
	struct aim_record record = {header_for(RECORD_AIM, image),
				    .size_bytes = interval->size_bytes,
				    .pc = thread->walk.cursor.pc};
	take_stack(image, process->code_version, 0, STACK_FROM_WATCHPOINT);
	record.stack = thread->walk.stack;
	send_record(&record, sizeof(record), false);
}

/* Returning 1 lets the hit count against the event's own limit, which stops a watchpoint even if
 * memwatch is stopped. */
SEC("perf_event")
int aim_hit(const struct pt_regs *regs)
{
	__u64 began = bpf_ktime_get_ns();
	const struct watched *process = find_watched(current_tgid());
	struct trace *trace = find_trace();
	if (!process || !trace)
		return 1;
	record_hit(regs, process, began);
	__u64 now = bpf_ktime_get_ns();
	charge_trace(trace, now, DEBUG_TRAP_NS + now - began);
	return 1;
}
