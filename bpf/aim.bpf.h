/* Takes the stack at each hit of a watchpoint, and holds all that watchpoints cost to a budget. */
#pragma once

#include "bpf/aim.h"
#include "bpf/budget.bpf.h"
#include "bpf/stacks.bpf.h"

/* Loading the debug registers and starting the tick's timer, and the reverse, in a virtual
 * machine. */
#define CONTEXT_SWITCH_NS 7000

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

/* False once the interval has ended. */
static __always_inline bool spend(struct aim_interval *interval, __u64 image, __u64 now,
				  __u64 cost_ns)
{
	ADD(interval->spent_ns, cost_ns);
	if (interval->ended_ns)
		return false;
	if (interval->spent_ns < interval->credit_ns && now < interval->began_ns + AIM_LONGEST_NS)
		return true;
	interval->ended_ns = now;
	struct image_header end = header_for(RECORD_AIM_END, image);
	send_record(&end, sizeof(end), true);
	return false;
}

static __always_inline bool is_zero(__u64 address)
{
	__u64 word = 0;
	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return !word;
}

/* The kernel rewrites reads of the context, which starts with the user's registers. */
static __always_inline void record_hit(const struct pt_regs *regs, const struct watched *process,
				       __u64 now)
{
	__u64 image = process->image;
	struct aim_interval *interval = bpf_map_lookup_elem(&aim_intervals, &image);
	if (!interval)
		return;
	struct thread *thread = own_thread();
	if (!spend(interval, image, now, thread ? AIM_HIT_NS : interval->credit_ns) || !thread)
		return;
	ADD(interval->hits, 1);
	note_pause(interval, now);
	if (interval->watches_counter && is_zero(((const struct perf_hit *)regs)->address))
		return;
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

/* x86's `rep movs` and `rep stos` do large copies and fills, in libc and in the kernel. With any
 * watchpoint set, some processors take 30 times as long for them. */
static __always_inline bool is_string_instruction(__u64 pc)
{
	__u8 code[3] = {0};
	if ((__s64)pc < 0)
		bpf_probe_read_kernel(code, sizeof(code), (void *)pc);
	else
		bpf_probe_read_user(code, sizeof(code), (void *)pc);
	__u8 opcode = (code[1] >> 4 == 4 ? code[2] : code[1]) & ~1; /* of any width */
	return code[0] == 0xf3 && (opcode == 0xa4 || opcode == 0xaa);
}

/* Since the thread's last tick in this interval. */
static __always_inline __u64 count_switches(const struct aim_interval *interval)
{
	struct thread *thread = own_thread();
	if (!thread)
		return 0;
	struct task_struct *task = current_task();
	__u64 switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
	__u64 more = thread->tick_interval_ns == interval->began_ns
			     ? switches - thread->tick_switches
			     : 0;
	thread->tick_interval_ns = interval->began_ns;
	thread->tick_switches = switches;
	return more;
}

/* A tick that lands on a string instruction stands for a whole period that was lost to them. */
SEC("perf_event")
int aim_tick(const struct pt_regs *regs)
{
	__u64 pc = regs->REG_PC;
	const struct watched *process = find_watched(current_tgid());
	struct trace *trace = find_trace();
	if (!process || !trace)
		return 1;
	__u64 image = process->image, now = bpf_ktime_get_ns();
	struct aim_interval *interval = bpf_map_lookup_elem(&aim_intervals, &image);
	if (!interval)
		return 1;
	__u64 slowed = is_string_instruction(pc) ? AIM_TICK_NS : 0;
	__u64 cost = DEBUG_TRAP_NS + slowed + count_switches(interval) * CONTEXT_SWITCH_NS;
	if (!interval->ended_ns)
		ADD(interval->slowed_ns, slowed);
	spend(interval, image, now, cost);
	charge_trace(trace, now, cost);
	return 1;
}
