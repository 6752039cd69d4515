/* Chooses the holders to show from a tree of named paths. It is pure. */
#pragma once

#include "base/memory.h"
#include "snapshot/holder.h"

#define PATHS_MAX_HOLDERS 20
#define PATHS_MAX_TYPES 3

/* Some blocks, and the path by which they are reached. No block is in two shares. Shares may have
 * the same path, and one's path may go on from another's. */
struct share {
	enum holder_root root;
	const char *module;
	const char *const *path; /* at least one step */
	size_t path_count;
	const char *type; /* or null */
	int64_t bytes, blocks;
};

/* A path goes on for as long as one step holds most of what is left; the rest stays with the
 * shorter path. Returns the largest holders, most bytes first, in `pool`. Their text is that of the
 * shares, which it reorders. */
struct holder *paths_choose(struct share *shares, size_t count, struct pool *pool,
			    size_t *holder_count);
