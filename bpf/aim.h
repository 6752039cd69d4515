/* Aimed probes: hardware watchpoints on the words that an allocator consults for one size. */
#pragma once

#include "bpf/shared.h"

/* The trap, and a walk of the stack. */
#define AIM_HIT_NS (DEBUG_TRAP_NS + 2000)
/* Hits that are this far apart are not of one burst of calls. It is ten times what a hit takes. */
#define AIM_PAUSE_NS 100000
/* A watchpoint slows its thread even with no hit, so a tick looks at the thread each time it has
 * run this long. */
#define AIM_TICK_NS 4000000
/* An interval that is not renewed ends after this long. Somewhat later the kernel turns the
 * thread's watchpoints off, in case memwatch is stopped. */
#define AIM_LONGEST_NS 1500000000LL
#define AIM_MOST_TICKS (AIM_LONGEST_NS / AIM_TICK_NS * 4 / 3)

/* One interval of watching. It ends early if its credit is used up. */
struct aim_interval {
	__u64 size_bytes;
	__u64 began_ns, ended_ns; /* the latter is 0 while it lasts */
	__u64 credit_ns, spent_ns;
	__u64 slowed_ns; /* the part of the time that ticks found lost */
	__u64 hits, latest_hit_ns, latest_sleeps, pauses, sleeps;
	__u32 latest_tid;
	__u32 watches_counter; /* a hit that leaves it at 0 is no call */
};

struct aim_record {
	struct image_header header;
	__u64 stack, size_bytes;
	__u64 pc; /* in the allocator */
};
