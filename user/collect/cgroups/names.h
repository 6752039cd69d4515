/* What a cgroup's operator calls it, from its path and the files that container runtimes and the
 * kubelet keep on the node. No daemon is asked. */
#pragma once

#include "snapshot/cgroup.h"

/* `node_root` goes before each path of the node's. Text is allocated from `pool`. Returns false if
 * it is a container or pod whose name was not found: its files may come a little later. */
bool names_find(struct cgroup_names *names, struct pool *pool, const char *path,
		const char *node_root);
