/* What aimed probes have counted. They watch one size of block, and see every call for it while
 * they are on, however busy the process is with other sizes. */
#pragma once

#include "base/basics.h"

#define AIMS_MAX 8
#define AIM_CALLERS_MAX 256

struct aim {
	int64_t size_bytes; /* as the census counts it */
	int64_t open_ns;    /* for how long all threads were watched */
	int64_t latest_ns;
	/* A flood uses up an interval's hits at once. The hits slow the calls that they count, and
	 * the rest are not seen, so it tells nothing of their rate. */
	int64_t intervals, floods;
	int64_t calls; /* of all callers, also those that found no room */
	struct aim_caller {
		uint64_t site_key;
		int64_t calls;
	} * callers;
	size_t caller_count;
};

/* Zeroed, it is empty. A size beyond AIMS_MAX replaces the one that was watched longest ago. */
struct aims {
	struct aim *list;
	size_t count;
	int64_t wanted_size_bytes; /* what the verdicts would have watched now, or 0 */
};

/* `site_key` is the key of the callsite that called malloc. */
void aims_note_call(struct aims *aims, int64_t size_bytes, uint64_t site_key, int64_t calls);
void aims_note_interval(struct aims *aims, int64_t size_bytes, int64_t now_ns, int64_t open_ns,
			bool was_flooded);
/* Null if that size has not been watched. */
const struct aim *aims_find(const struct aims *aims, int64_t size_bytes);
void aims_clear(struct aims *aims);
