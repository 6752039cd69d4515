/* The hardware watchpoints that count one image's calls for blocks of one size. */
#pragma once

#include "base/basics.h"

/* An allocator touches a watched word at a few places in one call. */
#define WATCHPOINT_MOST_PLACES 8

struct watchpoints_record {
	struct watchpoints *set; /* the collector's own; null if there are none */
	int64_t next_ns;
	bool is_spent; /* their interval has ended early, so they must come out */
	/* The call that the latest hit belongs to, and the instructions that have hit in it. */
	struct {
		uint32_t tid;
		uint64_t site_key;
		uint64_t places[WATCHPOINT_MOST_PLACES];
		size_t place_count;
	} call;
};
