/* Finds the parts of the heap that no arena points to: chunks that have a mapping to themselves,
 * and the scattered parts of the main heap. */
#pragma once

#include "collect/heaps/glibc/arenas.h"

/* Those that were found. The caller frees `chunks`. */
struct mmapped {
	struct extent *chunks;
	size_t count;
	uint64_t bytes;
};

/* Adds the scattered segments to `arenas`. */
struct mmapped anonymous_survey(struct arenas *arenas, struct scanner *scanner);
/* Whether the chunks that were found are all that glibc has counted. */
bool anonymous_found_all(const struct mmapped *found, const struct arenas *arenas,
			 const struct scanner *scanner);
