#include "ledger/cgroups.h"

#include <stdio.h>

static bool lists_memory(const char *list, size_t length)
{
	char padded[256];
	snprintf(padded, sizeof(padded), ",%.*s,", (int)length, list);
	return strstr(padded, ",memory,");
}

static void parse_membership(struct cgroup *cgroup)
{
	char *copy = memory_copy_text(cgroup->membership), *rest = copy;
	for (char *line; (line = strsep(&rest, "\n"));) {
		char *controllers = strchr(line, ':');
		char *path = controllers ? strchr(++controllers, ':') : NULL;
		char **wanted = !path						? NULL
				: path == controllers				? &cgroup->unified
				: lists_memory(controllers, path - controllers) ? &cgroup->memory_v1
										: NULL;
		if (wanted && !*wanted)
			*wanted = memory_copy_text(path + 1);
	}
	free(copy);
	bool unified_says_more = cgroup->unified && strcmp(cgroup->unified, "/") != 0;
	cgroup->path =
		unified_says_more || !cgroup->memory_v1 ? cgroup->unified : cgroup->memory_v1;
}

struct cgroup *cgroups_join_membership(struct cgroups *cgroups, const char *membership)
{
	struct cgroup *cgroup;
	HASH_FIND_STR(cgroups->table, membership, cgroup);
	if (!cgroup) {
		cgroup = memory_new(1, sizeof(*cgroup));
		cgroup->membership = memory_copy_text(membership);
		parse_membership(cgroup);
		cgroup->memcg = memcgs_get(&cgroups->memcgs,
					   cgroup->memory_v1 ? cgroup->memory_v1 : cgroup->unified);
		if (cgroup->memcg)
			cgroup->memcg->users++;
		HASH_ADD_STR(cgroups->table, membership, cgroup);
	}
	cgroup->users++;
	return cgroup;
}

void cgroups_leave(struct cgroups *cgroups, struct cgroup *cgroup)
{
	if (!cgroup || --cgroup->users)
		return;
	HASH_REMOVE(cgroups->table, cgroup);
	if (cgroup->memcg)
		cgroup->memcg->users--;
	free(cgroup->membership);
	free(cgroup->unified);
	free(cgroup->memory_v1);
	free(cgroup);
}

void cgroups_free(struct cgroups *cgroups)
{
	memcgs_free(&cgroups->memcgs);
}

struct memcg *cgroups_memcg(const struct cgroup *cgroup)
{
	return cgroup ? cgroup->memcg : NULL;
}

bool cgroups_is_reclaiming(const struct cgroup *cgroup)
{
	return memcg_is_short(cgroups_memcg(cgroup));
}

/* What follows `ancestor` in `path`, or null if `path` is not `ancestor` or below it. */
static const char *below(const char *path, const char *ancestor)
{
	if (!path || !ancestor)
		return NULL;
	path += strspn(path, "/");
	ancestor += strspn(ancestor, "/");
	size_t length = strlen(ancestor);
	while (length && ancestor[length - 1] == '/')
		length--;
	bool inside = strncmp(path, ancestor, length) == 0 &&
		      (!length || path[length] == '/' || path[length] == '\0');
	return inside ? path + length : NULL;
}

static bool within(const struct cgroup_mount *mount, const char *own, const char *path)
{
	const char *in_mount = *mount->folder ? below(path, mount->folder) : NULL;
	return in_mount ? below(below(own, mount->root), in_mount) : below(own, path);
}

bool cgroups_is_within(const struct cgroups *cgroups, const struct cgroup *cgroup, const char *path)
{
	return cgroup && (within(&cgroups->hierarchy.v2, cgroup->unified, path) ||
			  within(&cgroups->hierarchy.v1, cgroup->memory_v1, path));
}

bool cgroups_memcg_is_within(const struct cgroups *cgroups, const struct memcg *memcg,
			     const char *path)
{
	const struct hierarchy *hierarchy = &cgroups->hierarchy;
	return within(hierarchy->version == 1 ? &hierarchy->v1 : &hierarchy->v2, memcg->path, path);
}
