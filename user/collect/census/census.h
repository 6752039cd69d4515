/* Reads a process's memory layout and glibc heap from outside: no probe, no pause, no symbols. */
#pragma once

#include <sys/types.h>

#include "snapshot/snapshot.h"
#include "target/maps.h"
#include "target/pages.h"

/* Blocks in use whose first word points into a file's read-only data, as a vtable pointer does. */
struct census_vtable {
	uint64_t address;
	int64_t blocks, bytes;
	double growth_blocks_per_second;
};

struct census_result {
	int64_t taken_ns; /* monotonic: when the heap's extent was read, which the figures follow */
	/* Why the heap's figures are unknown, as static text; null if they are known. */
	const char *unavailable;
	int64_t in_use_bytes, free_bytes; /* as mallinfo2 counts */
	bool estimated;
	/* Of both figures: the standard error of the sample, plus what could not be read. */
	int64_t error_bytes;
	struct heap_size *sizes; /* most bytes first */
	size_t size_count;
	struct census_vtable *vtables; /* most bytes first */
	size_t vtable_count;

	/* These are known whatever the allocator. */
	int64_t proportional_bytes;
	struct resident_breakdown breakdown;
	/* From smaps; empty unless the request asked to keep them. */
	struct maps maps;
	/* Reading smaps would have held up so large a process: `maps` has no figures, and
	 * proportional_bytes is UNKNOWN. */
	bool smaps_skipped;

	/* Time spent in reads that take the target's mmap lock. A target that maps and unmaps
	 * nonstop waits for about all of it, and one that does not, for none. */
	int64_t locked_ns;
};

struct census_request {
	pid_t task; /* any live thread of the process */
	/* False if malloc is not glibc's: anonymous memory is then heap or mapping, unknown which.
	 */
	bool glibc;
	bool keep_maps;
	/* A pass should cost about this much CPU time; larger heaps are sampled to fit. */
	int64_t pass_cpu_ns;
	/* Called after each few milliseconds of work; it may sleep. False abandons the pass. */
	bool (*breathe)(void *context);
	void *context;
};

/* One for each process image: it remembers where the arenas are, and earlier passes. */
struct census *census_new(void);
void census_free(struct census *census);

/* Makes one pass. Returns 0 or a negative errno; on failure the last result stands. */
int census_take(struct census *census, const struct census_request *request);
/* The last result, valid until the next pass. Null before the first. */
const struct census_result *census_result(const struct census *census);

enum census_block {
	CENSUS_BLOCK_IN_USE,
	CENSUS_BLOCK_FREED,
	CENSUS_BLOCK_UNREADABLE,
};

/* Whether glibc still has a block that fits the request handed out at `address`. A freed block
 * whose address was handed out again for a like size looks in use. */
enum census_block census_check_block(const struct pages *pages, uint64_t address,
				     uint64_t requested_bytes);
