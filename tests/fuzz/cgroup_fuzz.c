/* The readers of /proc/PID/cgroup, and of the "key value" files of /proc and cgroups. */
#include "base/file.h"
#include "collect/cgroups/cgroups.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = memcpy(memory_new(size + 1, 1), data, size);
	struct cgroups cgroups = {0};
	struct cgroup *cgroup = cgroups_join_membership(&cgroups, text);
	if (cgroup->path && !cgroups_is_within(&cgroups, cgroup, cgroup->path))
		abort();
	cgroups_is_within(&cgroups, cgroup, text);
	cgroups_leave(&cgroups, cgroup);
	file_field(text, "RssAnon:");
	free(text);
	return 0;
}
