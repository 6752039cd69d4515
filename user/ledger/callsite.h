/* A callsite is one call stack of one process image, with all that is known of what it allocated.
 * The snapshot shows it as a site. */
#pragma once

#include "analysis/trend.h"
#include "ledger/module.h"
#include "snapshot/site.h"

struct amount {
	int64_t bytes, blocks;
};

struct callsite {
	UT_hash_handle hh;
	uint64_t key;
	enum site_kind kind;
	bool truncated;
	bool extends_managed_heap; /* a runtime asked for room here, on behalf of any code */

	/* Calls seen, but for those of the exact trace that is under way. */
	struct amount calls;
	/* From the exact trace that is under way. */
	struct {
		struct amount calls, live, at_peak;
	} exact;
	/* Address ranges that are still mapped. For the heap, they are what the allocator mapped
	 * during calls from here: `whole_blocks` are each one block. */
	struct {
		struct amount all, whole_blocks;
		int64_t plain_bytes; /* anonymous and accessible, so meant to be used */
		int64_t resident_bytes, measured_bytes;
	} ranges;
	/* Blocks whose free may have been missed. */
	struct {
		int64_t offered, admitted, died, held;
		int64_t weight; /* one in this many is admitted */
		bool thinning, from_windows;
	} samples;

	/* Kept by the analysis. */
	struct trend exact_trend, range_trend;
	struct verdict {
		struct amount live;
		double growth_bytes_per_second;
		bool estimated, suspect;
		bool unscaled; /* `live` is only the few blocks that windows happened to see */
	} verdict;
	struct amount peak;
	struct evidence *evidence; /* while its samples are being weighed */

	size_t location_count;
	struct location locations[];
};

struct callsites {
	struct callsite *table;
	size_t most;
};

/* When the table is full, gives the callsite with no locations that stands for lost stacks. */
struct callsite *callsites_get(struct callsites *callsites, enum site_kind kind,
			       const struct location *locations, size_t count, bool truncated);
void callsites_free(struct callsites *callsites);
