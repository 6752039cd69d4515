/* The uprobes on the allocator. They pair entries with results, count nested calls once, and
 * charge every hit to the process's budget. */
#pragma once

#include "bpf/blocks.bpf.h"

/* With no return address on the stack to check, a call that threw is known only by its age. */
#define LONGEST_CALL_NS 10000000
#define LONGEST_HIT_TRAPS 64

enum stepping {
	EMULATED,
	STEPPED,
	BY_ROLE
};

struct hit {
	struct trace *trace;
	struct watched *process;
	struct thread *thread;
	__u64 began_ns;
	__u32 slot;
};

/* False if the hit is not to be recorded. */
static __always_inline bool begin_hit(struct hit *hit)
{
	hit->trace = find_trace(&hit->slot);
	if (!hit->trace)
		return false;
	hit->began_ns = bpf_ktime_get_ns();
	if (hit->trace->mode == TRACE_CLOSED) {
		struct thread *thread = find_thread();
		if (thread)
			thread->call.slot = 0;
		return false;
	}
	if (!(hit->process = find_watched(current_tgid())))
		return false;
	hit->thread = own_thread();
	if (!hit->thread)
		ADD(lost.events, 1);
	return hit->thread;
}

/* `role` is ROLE_COUNT for a return probe, whose trap is charged with its entry. */
static __always_inline int end_hit(struct hit *hit, __u32 role, enum stepping stepping)
{
	struct trace *trace = hit->trace;
	if (!trace)
		return 0;
	__u64 now = bpf_ktime_get_ns(), cost = now - hit->began_ns;
	/* Longer than this, the thread was preempted: that time is not ours. */
	if (cost > (__u64)LONGEST_HIT_TRAPS * trace->emulated_ns)
		cost = (__u64)LONGEST_HIT_TRAPS * trace->emulated_ns;
	if (role < ROLE_COUNT) {
		bool stepped = stepping == BY_ROLE ? trace->stepped_roles >> role & 1
						   : stepping == STEPPED;
		cost += stepped ? trace->stepped_ns : trace->emulated_ns;
		cost += trace->return_probed >> role & 1 ? trace->return_ns : 0;
	}
	ADD(trace->spent_ns, cost);
	if (!trace->stretch ||
	    owe(&trace->paid_at_ns, now, cost * trace->stretch) <= trace->credit_ns ||
	    trace->mode == TRACE_CLOSED)
		return 0;
	trace->mode = TRACE_CLOSED;
	struct alarm alarm = {
		.kind = ALARM_CLOSED, .slot = hit->slot, .unique_id = trace->unique_id};
	raise_alarm(&alarm);
	return 0;
}

/* The caller's registers, seen from a function's first or last instruction. */
static __always_inline struct cursor caller_of(const struct pt_regs *regs)
{
#ifdef REG_LINK
	return (struct cursor){(regs->REG_LINK & ADDRESS_MASK) - 1, regs->REG_SP, regs->REG_FP, 0};
#else
	__u64 return_address = 0;
	read_user_word(regs->REG_SP, &return_address);
	return (struct cursor){return_address - 1, regs->REG_SP + 8, regs->REG_FP, 0};
#endif
}

/* True if a call at `slot` is made from within the pending one. */
static __always_inline bool is_nested(const struct hit *hit, __u64 slot)
{
	const struct pending_call *call = &hit->thread->call;
	if (call->epoch != hit->trace->epoch || slot > call->slot)
		return false;
	if (call->return_probed)
		return true;
#ifdef REG_LINK
	return slot < call->slot && hit->began_ns - call->entered_ns < LONGEST_CALL_NS;
#else
	/* It may have thrown. If so, its caller has since used the stack for something else. */
	__u64 return_address;
	return slot < call->slot && read_user_word(call->slot, &return_address) &&
	       return_address - 1 == call->caller.pc;
#endif
}

static __always_inline __u64 product(__u64 count, __u64 size)
{
	/* A product that overflows is never served, but must not look like a resize to nothing. */
	__u64 bytes = count * size;
	return bytes || !count || !size ? bytes : ~0ULL;
}

static __always_inline void begin_call(struct hit *hit, const struct pt_regs *regs, __u32 role)
{
	struct pending_call *call = &hit->thread->call;
	__u64 first = regs->REG_ARG0, second = regs->REG_ARG1, third = regs->REG_ARG2;
	bool resizes = role == ROLE_REALLOC || role == ROLE_REALLOCARRAY;
	/* After a tail call from one resizing function to another, the block is already held. */
	bool held =
		call->slot == regs->REG_SP && call->epoch == hit->trace->epoch && call->old_address;

	call->slot = regs->REG_SP;
	call->caller = caller_of(regs);
	call->epoch = hit->trace->epoch;
	call->entered_ns = hit->began_ns;
	call->return_probed = hit->trace->return_probed >> role & 1;
	call->result_at = role == ROLE_POSIX_MEMALIGN ? first : 0;
	call->size = role == ROLE_CALLOC		? product(first, second)
		     : role == ROLE_REALLOCARRAY	? product(second, third)
		     : role == ROLE_POSIX_MEMALIGN	? third
		     : resizes || role == ROLE_MEMALIGN ? second
							: first;
	if (held)
		return;
	call->old_address = resizes ? first : 0;
	call->has_old_block =
		call->old_address &&
		release_block(hit->process, hit->trace, hit->thread, first, &call->old_block);
}

static __always_inline void begin_free(struct hit *hit, const struct pt_regs *regs)
{
	struct pending_call *call = &hit->thread->call;
	__u64 address = regs->REG_ARG0;
	if (!address)
		return;
	/* One freeing function may lead to another, and so may a resize to nothing. */
	bool again = address == call->old_address && call->epoch == hit->trace->epoch;
	bool held = again && call->slot;
	bool known = held ? call->has_old_block
			  : release_block(hit->process, hit->trace, hit->thread, address,
					  &call->old_block);
	if (known || held || !again)
		note_free(hit->process, hit->trace, &call->old_block, known);
	call->slot = 0;
	call->old_address = address;
	call->epoch = hit->trace->epoch;
}

static __always_inline void on_entry(struct hit *hit, const struct pt_regs *regs, __u32 role)
{
	if (hit->thread->call.epoch != hit->trace->epoch)
		hit->thread->last_address = 0;
	if (is_nested(hit, regs->REG_SP))
		return;
	if (role == ROLE_FREE)
		begin_free(hit, regs);
	else
		begin_call(hit, regs, role);
}

static __always_inline void end_call(struct hit *hit, __u64 result)
{
	struct pending_call *call = &hit->thread->call;
	__u64 address = result;
	if (call->result_at && ((__u32)result || !read_user_word(call->result_at, &address)))
		address = 0;

	/* A resize that fails leaves the old block, unless it was a resize to nothing. */
	if (call->old_address && (address || !call->size))
		note_free(hit->process, hit->trace, &call->old_block, call->has_old_block);
	else if (call->has_old_block &&
		 !put_block(hit->process->image, call->old_address, &call->old_block))
		drop_block(hit->process->image, &call->old_block);
	call->slot = call->old_address = 0;
	hit->thread->walk.cursor = call->caller;
	if (address)
		note_allocation(hit->process, hit->trace, hit->thread, address, hit->began_ns);
}

/* `slot` is what the stack pointer was at the function's entry. */
static __always_inline void on_result(struct hit *hit, const struct pt_regs *regs, __u64 slot)
{
	if (hit->thread->call.slot == slot && hit->thread->call.epoch == hit->trace->epoch)
		end_call(hit, regs->REG_RESULT);
}

static __always_inline int on_return(const struct pt_regs *regs)
{
	struct hit hit;
	if (begin_hit(&hit))
		on_result(&hit, regs, regs->REG_SP - RETURN_ADDRESS_BYTES);
	return end_hit(&hit, ROLE_COUNT, EMULATED);
}

static __always_inline void note_point(struct trace *trace, __u64 address)
{
	__u64 *word = &trace->hit.words[HIT_WORD(address)];
	if (!(*word & HIT_BIT(address)))
		*word |= HIT_BIT(address);
}

static __always_inline int on_probe(const struct pt_regs *regs, __u32 role, enum stepping stepping)
{
	struct hit hit;
	bool recorded = begin_hit(&hit);
	if (hit.trace)
		note_point(hit.trace, regs->REG_PC);
	if (recorded && role == ROLE_EXIT)
		on_result(&hit, regs, regs->REG_SP);
	else if (recorded)
		on_entry(&hit, regs, role);
	return end_hit(&hit, role, stepping);
}

/* For uprobe_multi links, which carry each probe's role as its cookie. */
SEC("uprobe")
int link_probe(struct pt_regs *regs)
{
	__u32 cookie = (__u32)bpf_get_attach_cookie(regs);
	return on_probe(regs, cookie % COOKIE_STEPPED,
			cookie & COOKIE_STEPPED ? STEPPED : EMULATED);
}

SEC("uprobe")
int link_return(struct pt_regs *regs)
{
	return on_return(regs);
}

/* For tracefs events, which have no cookies. */
#define EVENT_PROBE(name, role)                       \
	SEC("uprobe")                                 \
	int event_##name(struct pt_regs *regs)        \
	{                                             \
		return on_probe(regs, role, BY_ROLE); \
	}

EVENT_PROBE(malloc, ROLE_MALLOC)
EVENT_PROBE(calloc, ROLE_CALLOC)
EVENT_PROBE(realloc, ROLE_REALLOC)
EVENT_PROBE(reallocarray, ROLE_REALLOCARRAY)
EVENT_PROBE(memalign, ROLE_MEMALIGN)
EVENT_PROBE(posix_memalign, ROLE_POSIX_MEMALIGN)
EVENT_PROBE(valloc, ROLE_VALLOC)
EVENT_PROBE(new, ROLE_NEW)
EVENT_PROBE(free, ROLE_FREE)
EVENT_PROBE(exit, ROLE_EXIT)

SEC("uprobe")
int event_return(struct pt_regs *regs)
{
	return on_return(regs);
}
