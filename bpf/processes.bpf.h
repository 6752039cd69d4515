/* Which processes are watched, how large they are, and their forks, execs and exits. */
#pragma once

#include "bpf/code.bpf.h"
#include "bpf/footprint.bpf.h"

#define MAX_NAMESPACE_DEPTH 32

struct bpf_raw_tracepoint_args {
	__u64 args[2];
};

/* How deep memwatch's PID namespace is. The task iterator finds out. */
__u32 namespace_level;

static __always_inline __u32 pid_at(struct pid *pid, __u32 level)
{
	if (level > BPF_CORE_READ(pid, level))
		return 0;
	struct upid *upid = (void *)__builtin_preserve_access_index(&pid->numbers) +
			    (__u64)level * bpf_core_type_size(struct upid);
	return BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace_inode ? BPF_CORE_READ(upid, nr)
								       : 0;
}

/* The task's number in our PID namespace, or 0 if it is outside. */
static __always_inline __u32 local_pid(struct task_struct *task)
{
	return pid_at(BPF_CORE_READ(task, thread_pid), namespace_level);
}

/* The counters lag, and can read negative. */
static __always_inline __u64 resident_pages(struct mm_struct *mm, __u64 kind)
{
	__s64 pages;
	if (bpf_core_type_exists(struct mm_rss_stat)) {
		struct mm_struct___atomic *old = (void *)mm;
		bpf_probe_read_kernel(&pages, sizeof(pages),
				      (__s64 *)__builtin_preserve_access_index(&old->rss_stat) +
					      kind);
	} else {
		struct percpu_counter *counter =
			(void *)__builtin_preserve_access_index(&mm->rss_stat) +
			kind * bpf_core_type_size(struct percpu_counter);
		pages = BPF_CORE_READ(counter, count);
	}
	return pages > 0 ? pages : 0;
}

static __always_inline void describe(struct process_record *record, enum record_kind kind,
				     struct task_struct *task, const struct watched *process)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct task_struct *parent = BPF_CORE_READ(leader, real_parent, group_leader);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	*record = (struct process_record){
		.thread = {kind, local_pid(task), process->unique_id,
			   BPF_CORE_READ(task, se.sum_exec_runtime)},
		.image = process->image,
		.start_boottime_ns = process->start_boottime_ns,
		.cgroups_tag = (__u64)BPF_CORE_READ(task, cgroups),
		.counts = process->counts,
		.tgid = BPF_CORE_READ(task, tgid),
		.parent_pid = local_pid(parent),
		.has_memory = mm != NULL,
		.compat = process->compat,
		.probe_page_lost = process->probe_page_lost,
	};
	record->pid = leader == task ? record->thread.task : local_pid(leader);
	BPF_CORE_READ_INTO(&record->name, leader, comm);
	if (!mm)
		return;
	record->mapped_pages = BPF_CORE_READ(mm, total_vm);
	record->anon_pages = resident_pages(mm, MM_ANONPAGES);
	record->file_pages = resident_pages(mm, MM_FILEPAGES);
	record->shmem_pages = resident_pages(mm, MM_SHMEMPAGES);
	record->swap_pages = resident_pages(mm, MM_SWAPENTS);
	record->peak_pages = BPF_CORE_READ(mm, hiwater_rss);
	struct xol_area *area = BPF_CORE_READ(mm, uprobes_state.xol_area);
	record->probe_page = area ? BPF_CORE_READ(area, vaddr) : 0;
}

static __always_inline void start_image(struct watched *process, struct mm_struct *mm)
{
	process->image = new_id();
	process->code_version = new_id();
	process->brk = BPF_CORE_READ(mm, brk);
	process->code_pages = BPF_CORE_READ(mm, exec_vm);
	process->compat = BPF_CORE_READ(mm, task_size) <= 1ULL << 32;
	process->probe_page_lost = false;
}

static __always_inline struct watched *start_watching(struct task_struct *task)
{
	static const struct watched zero;
	__u32 tgid = BPF_CORE_READ(task, tgid);
	struct watched *process;
	if (bpf_map_update_elem(&processes, &tgid, &zero, BPF_ANY) ||
	    !(process = find_watched(tgid))) {
		ADD(lost.processes, 1);
		return NULL;
	}
	process->unique_id = new_id();
	process->start_boottime_ns = BPF_CORE_READ(task, group_leader, start_boottime);
	start_image(process, BPF_CORE_READ(task, mm));
	return process;
}

static __always_inline struct watched *find_or_adopt(struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;
	__u32 tgid = task->tgid;
	struct watched *process = find_watched(tgid);
	if (process && process->start_boottime_ns == leader->start_boottime)
		return process;
	if (process)
		bpf_map_delete_elem(&processes, &tgid);
	if (task->signal->live.counter == 0)
		return NULL;
	if (watch_everything || find_watched(leader->real_parent->tgid))
		return start_watching(task);
	/* A wanted PID is taken once: whoever gets the number next is a stranger. */
	__u32 pid = local_pid(leader);
	return bpf_map_delete_elem(&wanted, &pid) == 0 ? start_watching(task) : NULL;
}

/* Run by memwatch itself, once, before any other program is attached. */
SEC("iter/task")
int find_namespace(struct bpf_iter__task *context)
{
	(void)context;
	struct task_struct *task = current_task();
	namespace_level = BPF_CORE_READ(task, thread_pid, level);
	return 0;
}

SEC("iter/task")
int list_processes(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	if (!task || !task->mm || (task->flags & PF_KTHREAD))
		return 0;
	const struct watched *process = find_or_adopt(task);
	if (!process)
		return 0;

	/* Any thread can speak for a process whose main thread has ended. */
	if (task->pid != task->tgid && task->group_leader->mm) {
		struct thread_record thread = {RECORD_THREAD, 0, process->unique_id,
					       task->se.sum_exec_runtime};
		bpf_seq_write(context->meta->seq, &thread, sizeof(thread));
		return 0;
	}
	struct process_record record;
	describe(&record, RECORD_PROCESS, task, process);
	record.space = address_space_of(task);
	if (is_detailed(process))
		sum_resident_pages(&record, task);
	bpf_seq_write(context->meta->seq, &record, sizeof(record));
	return 0;
}

static __always_inline void send_process(enum record_kind kind, struct task_struct *task,
					 const struct watched *process, __u64 parent_unique_id)
{
	struct process_record record;
	describe(&record, kind, task, process);
	record.parent_unique_id = parent_unique_id;
	send_record(&record, sizeof(record), true);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	const struct watched *parent = find_watched(current_tgid());
	if (!parent && !watch_everything)
		return 0;
	struct task_struct *child = (void *)context->args[1];
	__u32 tgid = BPF_CORE_READ(child, tgid), pid = local_pid(child), slot;
	if (tgid == current_tgid() || !pid || !BPF_CORE_READ(child, mm))
		return 0;
	struct watched *process = start_watching(child);
	if (!parent)
		return 0;
	if (process)
		process->probe_page_lost = parent->probe_page_lost;
	if (process && detail_everything)
		send_process(RECORD_FORK, child, process, parent->unique_id);

	/* The child has its parent's breakpoints, even if it cannot be watched. */
	if (find_trace(&slot)) {
		struct alarm alarm = {ALARM_FORK,
				      slot,
				      parent->unique_id,
				      process ? process->unique_id : 0,
				      bpf_ktime_get_ns(),
				      tgid,
				      pid};
		raise_alarm(&alarm);
	}
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	struct watched *process = find_watched(current_tgid());
	if (!process)
		return 0;
	struct task_struct *task = current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u32 old_tid = (__u32)context->args[1], tid = current_tid();
	bpf_map_delete_elem(&threads, &old_tid);
	bpf_map_delete_elem(&threads, &tid);
	start_image(process, mm);
	process->counts.allocations = process->counts.frees = process->counts.unmatched_frees = 0;
	if (is_detailed(process)) {
		send_process(RECORD_EXEC, task, process, 0);
		send_code(process->image, (__u64)BPF_CORE_READ(mm, exe_file),
			  BPF_CORE_READ(mm, start_code), 0, loader_base(mm));
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit_of_thread(void *context)
{
	(void)context;
	__u32 tgid = current_tgid(), tid = current_tid(), slot;
	const struct watched *process = find_watched(tgid);
	if (!process)
		return 0;
	bpf_map_delete_elem(&threads, &tid);
	struct task_struct *task = current_task();
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	if (BPF_CORE_READ(signal, live.counter))
		return 0;

	struct exit_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	const struct trace *trace = find_trace(&slot);
	bool urgent = is_detailed(process);
	__u64 unique_id = process->unique_id;
	if (record) {
		describe(&record->process, RECORD_EXIT, task, process);
		record->process.exit_code =
			BPF_CORE_READ(signal, group_exit_code) ?: BPF_CORE_READ(task, exit_code);
		record->process.oom_victim = BPF_CORE_READ(signal, oom_mm) != NULL;
		record->process.peak_pages = BPF_CORE_READ(signal, maxrss);
		bpf_probe_read_kernel(&record->trace, sizeof(record->trace), trace);
		bpf_ringbuf_submit(record, wake_flag(urgent));
	} else {
		ADD(lost.events, 1);
	}
	bpf_map_delete_elem(&processes, &tgid);
	if (trace) {
		struct alarm alarm = {.kind = ALARM_EXIT, .slot = slot, .unique_id = unique_id};
		raise_alarm(&alarm);
		bpf_map_delete_elem(&slots, &tgid);
	}
	return 0;
}
