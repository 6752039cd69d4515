/* Aimed probes: hardware watchpoints on the words that an allocator consults for one size. */
#pragma once

#include "bpf/shared.h"

/* Hits that are this far apart are not of one burst of calls. It is ten times what a hit takes. */
#define AIM_PAUSE_NS 100000

/* One interval of watching. It ends early if its hits are used up. */
struct aim_interval {
	__u64 size_bytes;
	__s64 hits_left;
	__u64 ended_ns; /* 0 while it lasts */
	__u64 latest_hit_ns, latest_sleeps, pauses, sleeps;
	__u32 latest_tid, padding;
};

struct aim_record {
	struct image_header header;
	__u64 stack, size_bytes;
	__u64 pc; /* in the allocator */
};
