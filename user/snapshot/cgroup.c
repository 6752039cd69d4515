#include "snapshot/cgroup.h"

#include <string.h>

const struct part_name cgroup_part_names[CGROUP_PART_COUNT] = {
	[CGROUP_ANON] = {"anon", "anonymous memory", false},
	[CGROUP_SHARED] = {"shared", "tmpfs and shared memory", false},
	[CGROUP_SOCKETS] = {"sockets", "socket buffers", false},
	[CGROUP_PAGE_TABLES] = {"page_tables", "page tables", false},
	[CGROUP_KERNEL_STACKS] = {"kernel_stacks", "kernel stacks", false},
	[CGROUP_SLAB_UNRECLAIMABLE] = {"slab_unreclaimable", "unreclaimable slab", false},
	[CGROUP_KERNEL_OTHER] = {"kernel_other", "other kernel memory", false},
	[CGROUP_SLAB_RECLAIMABLE] = {"slab_reclaimable", "reclaimable slab", true},
	[CGROUP_PAGE_CACHE] = {"page_cache", "page cache", true},
	[CGROUP_SWAP] = {"swap", "swap", false},
	[CGROUP_OTHER] = {"other", "other", false},
};

bool cgroup_path_is_within(const char *path, const char *ancestor)
{
	if (!path || !ancestor)
		return false;
	size_t length = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);
	return strncmp(path, ancestor, length) == 0 && (path[length] == '/' || !path[length]);
}

const struct cgroup_info *cgroup_info_holding(const struct cgroup_info *cgroups, size_t count,
					      const char *path)
{
	const struct cgroup_info *deepest = NULL;
	EACH (cgroup, cgroups, count)
		if (cgroup_path_is_within(path, cgroup->path) &&
		    (!deepest || strlen(cgroup->path) > strlen(deepest->path)))
			deepest = cgroup;
	return deepest;
}
