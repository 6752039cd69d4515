/* What keeps a part of the heap reachable. */
#pragma once

#include "base/basics.h"

enum holder_root {
	ROOT_GLOBAL,
	ROOT_STACK,
	ROOT_THREAD_LOCAL,
	ROOT_RUNTIME,
	ROOT_NONE, /* nothing points to these blocks: they are lost */
};

struct holder {
	enum holder_root root;
	const char **path; /* from the root in */
	size_t path_count;
	const char **types; /* of the blocks held; most bytes first */
	size_t type_count;
	int64_t bytes, blocks;
	double growth_bytes_per_second;
};

/* Indexed by the enum; it ends with a null. */
extern const char *const holder_root_names[];
