/* What the BPF programs and user space both read. `tgid` is the host's number for a process;
 * `pid` is its number in memwatch's PID namespace. */
#pragma once

#ifdef __bpf__
#include "vmlinux/uapi.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif

#include "bpf/probe.h"

#include "bpf/footprint.h"

#define MAX_FRAMES 128
#define MAX_TRACES 256
#define MAX_STACK_COPY 65536
#define PATH_PARTS 24
#define PATH_PART_BYTES 80

/* Stack ids. A provisional one is used once: its stack left the kernel to be unwound. */
#define STACK_LOST 0ULL
#define STACK_TOTAL 1ULL
#define STACK_PROVISIONAL (1ULL << 63)

enum syscall {
	CALL_MMAP,
	CALL_MUNMAP,
	CALL_MREMAP,
	CALL_BRK,
	CALL_SHMAT,
	CALL_SHMDT,
	CALL_MPROTECT,
	CALL_COUNT,
};

enum trace_mode {
	TRACE_CLOSED, /* hits are only charged: the probes are going in or coming out */
	TRACE_WINDOW,
	TRACE_EXACT,
};

/* The probes that have been hit. Each is known by the low bits of its address, which are those of
 * its offset in the file; two that share them are taken for one. */
#define HIT_WORDS 8
#define HIT_WORD(address) ((address) / 64 % HIT_WORDS)
#define HIT_BIT(address) (1ULL << (address) % 64)
struct hit_points {
	__u64 words[HIT_WORDS];
};

/* The probing of one process. The guard owns it, BPF charges it, and the observer reads it. */
struct trace {
	__u64 unique_id; /* of the process; 0 if this slot is free */
	/* A leaky bucket: each nanosecond of cost moves `paid_at_ns` on by `stretch`, and the
	 * trace closes itself when that is more than `credit_ns` ahead of the clock. */
	__u64 paid_at_ns, credit_ns;
	__u64 spent_ns;
	__u64 gap_ns; /* how long it ran unprobed after its fork */
	struct hit_points hit;
	__u32 stretch;
	__u32 mode;
	__u32 epoch; /* changes whenever a call may have been missed */
	__u32 tgid;
	__u32 has_samples;	       /* user space holds blocks whose frees it must hear of */
	__s32 error;		       /* why the probes could not be placed */
	__u32 emulated_ns, stepped_ns; /* what a trap costs */
};

struct counts {
	__u64 syscalls[CALL_COUNT];
	__u64 allocations, frees, unmatched_frees;
	__u64 detail_ns, details_dropped;
};

/* Ids are random. `unique_id` lasts a process's life, `image` until exec, and `code_version` until
 * code is unmapped. */
struct watched {
	__u64 unique_id, image, code_version;
	__u64 start_boottime_ns;
	struct counts counts;
	__u64 brk, code_pages;
	__u64 stacks_paid_at_ns, ranges_paid_at_ns;
	__u32 compat;
	__u32 probe_page_lost;
};

enum record_kind {
	RECORD_THREAD,
	RECORD_PROCESS,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_CODE,
	RECORD_STACK,
	RECORD_STACK_COPY,
	RECORD_RANGE,
	RECORD_ALLOCATION,
	RECORD_FREE,
	RECORD_KIND_COUNT,
};

struct thread_record {
	__u32 kind;
	__u32 task; /* this thread, in our namespace */
	__u64 unique_id;
	__u64 run_ns;
};

/* From the task iterator, and at fork, exec and exit. */
struct process_record {
	struct thread_record thread;
	__u64 image, parent_unique_id;
	__u64 start_boottime_ns;
	__u64 mapped_pages, anon_pages, file_pages, shmem_pages, swap_pages, peak_pages;
	__u64 probe_page;  /* the address of [uprobes], if it ever had one */
	__u64 cgroups_tag; /* changes when it moves to another cgroup */
	struct address_space space;
	struct counts counts;
	__u32 tgid, pid, parent_pid;
	__s32 exit_code;
	__u8 has_memory, compat, probe_page_lost, oom_victim;
	__u32 padding;
	char name[16];
};

struct exit_record {
	struct process_record process;
	struct trace trace; /* zero if it was not traced */
};

/* Starts every record about an image. */
struct image_header {
	__u32 kind;
	__u32 tid; /* the host's number */
	__u64 image;
};

/* A file was mapped as code. It is named here since the process may end before we can ask. */
struct code_record {
	struct image_header header;
	/* After exec: its first code, no length, and the address of its loader. */
	__u64 start, length, offset;
	__u64 inode, size;
	__u32 part_count, padding;
	char parts[PATH_PARTS][PATH_PART_BYTES]; /* the path, last part first */
};

/* `pc` lies inside the call instruction. `link` is arm64's link register, in a leaf frame. */
struct cursor {
	__u64 pc, sp, fp, link;
};

enum walk_state {
	WALK_GOING,
	WALK_WHOLE,
	WALK_CUT,
	WALK_NEEDS_RULE,
};

struct stack_record {
	struct image_header header;
	__u64 stack, code_version;
	struct cursor cursor; /* where the walk stopped */
	__u16 state, frame_count;
	__u32 from_syscall;
	__u64 frames[MAX_FRAMES]; /* only `frame_count` are sent */
};

/* Follows a stack that needs a rule; `size` bytes from `start` come next. */
struct stack_copy_record {
	struct image_header header;
	__u64 stack, start, size;
};

enum range_flag {
	RANGE_REPLACES = 1,	/* it may land on what is mapped */
	RANGE_NO_ACCESS = 2,	/* a reservation */
	RANGE_IN_ALLOCATOR = 4, /* made during a probed call */
	RANGE_FILE = 8,
};

/* A mapping call that succeeded: it removed one range, added one, or both. */
struct range_record {
	struct image_header header;
	__u64 stack;
	__u64 removed_start, removed_length, added_start, added_length;
	__u32 call, flags;
};

/* An allocation or free that user space keeps track of. */
struct block_record {
	struct image_header header;
	__u64 address, size, stack, time_ns;
	/* The thread's previous block, and its mark now that its owner has filled it. */
	__u64 marked_address, mark;
};

/* `epoch` 0 only notes that user space has been sent the stack. */
struct site_key {
	__u64 image, stack;
	__u32 epoch, padding;
};

/* The entry for STACK_TOTAL sums the others, and counts its peaks in `peak_serial`. A site saves
 * what it held at the peak the first time that it changes afterwards. */
struct site_totals {
	__u64 samples, sampled_bytes;
	__s64 live_bytes, live_blocks;
	__s64 peak_bytes, peak_blocks;
	__u64 peak_serial, peak_ns;
};

struct block_key {
	__u64 image, address;
};

struct block {
	__u64 size, stack, time_ns;
	__u32 epoch, padding;
};

struct failure_key {
	__u64 unique_id;
	__u16 call, error;
	__u32 shape; /* of the arguments, so that different causes stay apart */
};

struct failure_totals {
	__u64 count;
	__u64 arguments[6];
};

struct rule_key {
	__u64 code_version, pc;
};

enum alarm_kind {
	ALARM_CLOSED,
	ALARM_FORK,
	ALARM_EXIT,
	ALARM_PROBE_PAGE_LOST,
};

/* From BPF to the guard. */
struct alarm {
	__u32 kind, slot;
	__u64 unique_id;
	__u64 child_unique_id, time_ns;
	__u32 child_tgid, child_pid;
};

struct losses {
	__u64 blocks, stacks, events, processes;
};

/* Tells, without keeping its contents, whether the start of a block has changed. Never 0. */
static inline __u64 block_mark(const __u64 words[2], __u64 size)
{
	return (words[0] * 0x9e3779b97f4a7c15ULL + (size >= 16 ? words[1] : 0)) * 2 + 1;
}

_Static_assert(sizeof(struct trace) == 136, "no hidden padding");
_Static_assert(sizeof(struct process_record) == 272, "no hidden padding");
_Static_assert(sizeof(struct stack_record) == 72 + 8 * MAX_FRAMES, "no hidden padding");
_Static_assert(sizeof(struct site_key) == 24, "no hidden padding");
_Static_assert(sizeof(struct failure_key) == 16, "no hidden padding");
