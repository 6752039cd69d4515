/* The sites that a runtime reports of its own heap, which are listed among the callsites. */
#pragma once

#include "observer/compose/parts.h"

struct managed_site {
	struct site site; /* with no frames yet */
	const struct location *locations;
	size_t location_count;
};

/* The caller frees the list. */
struct managed_site *list_managed_sites(const struct copy *copy, size_t *count);
