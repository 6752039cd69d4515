/* Sorts out the anonymous memory that no arena points to: stacks, chunks that have a mapping to
 * themselves, and the scattered parts of the main heap. The kernel merges neighbouring mappings,
 * so any of these can lie in the middle of a region. */
#pragma once

#include "collect/census/arenas.h"
#include "collect/census/tally.h"

struct anonymous {
	uint64_t mmapped_chunks, mmapped_bytes; /* those that were found */
	double mmapped_resident_bytes, stack_resident_bytes;
};

/* Adds the chunks to `sizes`, and the scattered segments to `arenas`. With empty `arenas`, it
 * finds only the stacks. */
struct anonymous anonymous_survey(struct arenas *arenas, struct scanner *scanner, bool threaded,
				  struct tally *sizes);
