/* Where the memory controller's cgroups are mounted. */
#pragma once

#include <limits.h>

#include "base/basics.h"

struct hierarchy {
	int version;	       /* 1 or 2; 0 if it is not mounted */
	char folder[PATH_MAX]; /* where it is read */
	char root[PATH_MAX];   /* the cgroup that is at `folder` */
	char node_root[16];    /* what to put before a path of the host's */
	const char *trouble;   /* why cgroups cannot be seen, and the remedy; or null */
};

/* Moves the calling thread, and those that it starts, into PID 1's cgroup namespace: in any other,
 * cgroups outside it have no usable path. So call it before starting threads. */
void hierarchy_find(struct hierarchy *hierarchy);
/* Takes the widest mount in a mountinfo file, if it is wider than the one it has. */
void hierarchy_search(struct hierarchy *hierarchy, const char *mountinfo, const char *prefix);
/* False if the cgroup is outside the mount. */
bool hierarchy_folder_of(const struct hierarchy *hierarchy, const char *path, char out[PATH_MAX]);
/* Visits the paths of the cgroups at and below `top`, parents first, until `visit` returns false.
 */
void hierarchy_walk(const struct hierarchy *hierarchy, const char *top,
		    bool (*visit)(void *context, const char *path), void *context);
