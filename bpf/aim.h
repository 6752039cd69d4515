/* Aimed probes: hardware watchpoints on the words that an allocator consults for one size. */
#pragma once

#include "bpf/shared.h"

/* One interval of watching. It ends early if its hits are used up. */
struct aim_interval {
	__u64 size_bytes;
	__s64 hits_left;
	__u64 ended_ns; /* 0 while it lasts */
};

struct aim_record {
	struct image_header header;
	__u64 stack, size_bytes;
	__u64 pc; /* in the allocator */
};
