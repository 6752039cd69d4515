/* Where the memory controller's cgroups are mounted. */
#pragma once

#include "ledger/cgroups.h"

/* Moves the calling thread, and those that it starts, into PID 1's cgroup namespace: in any other,
 * cgroups outside it have no usable path. So call it before starting threads. */
void hierarchy_find(struct hierarchy *hierarchy);
/* Takes the mounts in a mountinfo file that show more than those it has. `prefix` leads to the root
 * that the file describes. */
void hierarchy_search(struct hierarchy *hierarchy, const char *mountinfo, const char *prefix);
/* False if the cgroup is outside the mount. */
bool hierarchy_folder_of(const struct cgroup_mount *mount, const char *path, char out[PATH_MAX]);
/* Visits the path of each cgroup in the mount, parents first, until `visit` returns false. */
void hierarchy_walk(const struct cgroup_mount *mount,
		    bool (*visit)(void *context, const char *path), void *context);
