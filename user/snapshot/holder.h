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

/* No block is counted in two holders, even if one's path goes on from the other's. */
struct holder {
	enum holder_root root;
	const char *module; /* the file that defines the variable, or null */
	/* From the root in. A member with no name is an offset, such as "+0x38". */
	const char **path;
	size_t path_count;
	const char **types; /* of the blocks held; most bytes first */
	size_t type_count;
	int64_t bytes, blocks;
	int64_t block_bytes; /* the size of each, or UNKNOWN if they differ */
	double growth_bytes_per_second;
};

/* Indexed by the enum; it ends with a null. */
extern const char *const holder_root_names[];

/* Writes the path as "server.db.dict" or "server[+0x38]", cut to fit. Returns `out`. */
const char *holder_path_text(char *out, size_t size, const struct holder *holder);
/* For qsort(). */
int holder_largest_first(const void *left, const void *right);
