#include "collect/cgroups/cgroups.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define RECLAIM_MEMORY_NS (10 * SECOND)
/* v1 writes a vast number for no limit. */
#define NO_LIMIT_BYTES (1LL << 60)

static const struct controller {
	const char *limit, *usage, *active_file, *inactive_file;
} v1_files = {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
	      "total_inactive_file "},
  v2_files = {"memory.max", "memory.current", "active_file ", "inactive_file "};

static bool lists_memory(const char *list, size_t length)
{
	char padded[256];
	snprintf(padded, sizeof(padded), ",%.*s,", (int)length, list);
	return strstr(padded, ",memory,");
}

void cgroups_start(struct cgroups *cgroups)
{
	*cgroups = (struct cgroups){0};
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	char line[4096], root[1024], mount[1024], type[16], options[256];
	while (mounts && fgets(line, sizeof(line), mounts)) {
		const char *tail = strstr(line, " - ");
		if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, mount) != 2 ||
		    sscanf(tail, " - %15s %*s %255s", type, options) != 2)
			continue;
		struct hierarchy *found = strcmp(type, "cgroup2") == 0 ? &cgroups->v2 : NULL;
		if (strcmp(type, "cgroup") == 0 && lists_memory(options, strlen(options)))
			found = &cgroups->v1;
		if (found && !found->mount)
			*found =
				(struct hierarchy){memory_copy_text(mount), memory_copy_text(root)};
	}
	if (mounts)
		fclose(mounts);
}

void cgroups_free(struct cgroups *cgroups)
{
	free(cgroups->v1.mount);
	free(cgroups->v1.root);
	free(cgroups->v2.mount);
	free(cgroups->v2.root);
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
		cgroup->limit_bytes = cgroup->used_bytes = cgroup->limit_hits = UNKNOWN;
		parse_membership(cgroup);
		HASH_ADD_STR(cgroups->table, membership, cgroup);
	}
	cgroup->users++;
	return cgroup;
}

struct cgroup *cgroups_join(struct cgroups *cgroups, pid_t task)
{
	char membership[4 * PATH_MAX];
	return file_read(membership, sizeof(membership), "/proc/%d/cgroup", task) > 0
		       ? cgroups_join_membership(cgroups, membership)
		       : NULL;
}

void cgroups_leave(struct cgroups *cgroups, struct cgroup *cgroup)
{
	if (!cgroup || --cgroup->users)
		return;
	HASH_REMOVE(cgroups->table, cgroup);
	free(cgroup->membership);
	free(cgroup->unified);
	free(cgroup->memory_v1);
	free(cgroup);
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

static bool within(const struct hierarchy *hierarchy, const char *own, const char *path)
{
	const char *in_mount = below(path, hierarchy->mount);
	return in_mount ? below(below(own, hierarchy->root), in_mount) : below(own, path);
}

bool cgroups_is_within(const struct cgroups *cgroups, const struct cgroup *cgroup, const char *path)
{
	return cgroup && (within(&cgroups->v2, cgroup->unified, path) ||
			  within(&cgroups->v1, cgroup->memory_v1, path));
}

static int64_t known_or_zero(int64_t number)
{
	return number == UNKNOWN ? 0 : number;
}

/* Takes the folder's limit if it is the tightest so far. Returns how often it was hit. */
static int64_t read_level(struct cgroup *cgroup, const char *folder, const struct controller *files)
{
	char text[8192];
	int64_t limit = file_number("%s/%s", folder, files->limit), hits = 0;
	if (files == &v2_files &&
	    file_read(text, sizeof(text), "%s/memory.events.local", folder) > 0)
		hits = known_or_zero(file_field(text, "high ")) +
		       known_or_zero(file_field(text, "max "));
	if (limit == UNKNOWN || limit >= NO_LIMIT_BYTES)
		return hits;

	/* File pages give way to a leak, so they do not bring the limit nearer. */
	file_read(text, sizeof(text), "%s/memory.stat", folder);
	int64_t used = known_or_zero(file_number("%s/%s", folder, files->usage)) -
		       known_or_zero(file_field(text, files->active_file)) -
		       known_or_zero(file_field(text, files->inactive_file));
	if (cgroup->limit_bytes == UNKNOWN ||
	    limit - used < cgroup->limit_bytes - cgroup->used_bytes) {
		cgroup->limit_bytes = limit;
		cgroup->used_bytes = MAX(used, 0);
	}
	return files == &v1_files ? known_or_zero(file_number("%s/memory.failcnt", folder)) : hits;
}

void cgroups_refresh(const struct cgroups *cgroups, struct cgroup *cgroup, int64_t age_ns)
{
	int64_t now = clock_monotonic_ns();
	if (!cgroup || (cgroup->read_ns && now - cgroup->read_ns < age_ns))
		return;
	cgroup->read_ns = now;
	const struct hierarchy *hierarchy = cgroup->memory_v1 ? &cgroups->v1 : &cgroups->v2;
	const char *path =
		below(cgroup->memory_v1 ? cgroup->memory_v1 : cgroup->unified, hierarchy->root);
	if (!path || text_starts_with(path, ".."))
		return;

	char folder[PATH_MAX];
	snprintf(folder, sizeof(folder), "%s%s%s", hierarchy->mount, *path ? "/" : "", path);
	if (access(folder, F_OK))
		return;
	cgroup->limit_bytes = cgroup->used_bytes = UNKNOWN;
	int64_t hits = 0;
	for (char *end = folder + strlen(folder); end && end >= folder + strlen(hierarchy->mount);
	     end = strrchr(folder, '/')) {
		*end = '\0';
		hits += read_level(cgroup, folder, cgroup->memory_v1 ? &v1_files : &v2_files);
	}
	if (cgroup->limit_hits != UNKNOWN && hits > cgroup->limit_hits)
		cgroup->reclaimed_ns = now;
	cgroup->limit_hits = hits;
}

bool cgroups_is_reclaiming(const struct cgroup *cgroup)
{
	return cgroup && cgroup->reclaimed_ns &&
	       clock_monotonic_ns() - cgroup->reclaimed_ns < RECLAIM_MEMORY_NS;
}
