#include "collect/cgroups/hierarchy.h"

#include <dirent.h>
#include <fcntl.h>
#include <libmount/libmount.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define INIT_ROOT "/proc/1/root"
/* A folder's links are its own two, and one for each folder in it. */
#define LEAF_LINKS 2

static void enter_init_namespace(void)
{
	struct stat own, init;
	int fd = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && !fstat(fd, &init) && !stat("/proc/thread-self/ns/cgroup", &own) &&
	    own.st_ino != init.st_ino)
		setns(fd, CLONE_NEWCGROUP);
	file_close(&fd);
}

static bool has_memory_v2(const char *folder)
{
	char controllers[512], *rest = controllers;
	file_read(controllers, sizeof(controllers), "%s/cgroup.controllers", folder);
	for (const char *name; (name = strsep(&rest, " \n"));)
		if (strcmp(name, "memory") == 0)
			return true;
	return false;
}

static bool take_if_wider(struct cgroup_mount *known, const struct cgroup_mount *found)
{
	if (*known->folder && strlen(found->root) >= strlen(known->root))
		return false;
	*known = *found;
	return true;
}

static void consider(struct hierarchy *hierarchy, struct libmnt_table *table,
		     struct libmnt_fs *entry, const char *prefix)
{
	const char *root = mnt_fs_get_root(entry), *target = mnt_fs_get_target(entry);
	const char *options = mnt_fs_get_fs_options(entry);
	bool v1 = mnt_fs_match_fstype(entry, "cgroup") && options &&
		  mnt_match_options(options, "memory");
	/* A root above our namespace's does not say where in it that namespace lies. */
	if (!(v1 || mnt_fs_match_fstype(entry, "cgroup2")) || !root || !target ||
	    cgroup_path_is_within(root, "/.."))
		return;
	struct cgroup_mount found;
	snprintf(found.folder, sizeof(found.folder), "%s%s", prefix, target);
	snprintf(found.root, sizeof(found.root), "%s", root);
	bool is_covered = mnt_table_find_target(table, target, MNT_ITER_BACKWARD) != entry;
	if (is_covered || access(found.folder, X_OK))
		return;
	if (!*prefix)
		take_if_wider(v1 ? &hierarchy->v1 : &hierarchy->v2, &found);
	if ((v1 || has_memory_v2(found.folder)) && take_if_wider(&hierarchy->memory, &found))
		hierarchy->version = v1 ? 1 : 2;
}

void hierarchy_search(struct hierarchy *hierarchy, const char *mountinfo, const char *prefix)
{
	struct libmnt_table *table = mnt_new_table_from_file(mountinfo);
	struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *entry;
	while (table && cursor && !mnt_table_next_fs(table, cursor, &entry))
		consider(hierarchy, table, entry, prefix);
	mnt_free_iter(cursor);
	mnt_unref_table(table);
}

static const char *find_trouble(const struct hierarchy *hierarchy)
{
	char own[4 * PATH_MAX];
	file_read(own, sizeof(own), "/proc/1/cgroup");
	if (strstr(own, ":/.."))
		return "memwatch is in a cgroup namespace of its own, and may not leave it; run it "
		       "with --cgroupns=host, or with CAP_SYS_ADMIN and CAP_SYS_PTRACE";
	if (!hierarchy->version)
		return "no mounted cgroup hierarchy has the memory controller; mount the host's at "
		       "/sys/fs/cgroup, and do not boot with cgroup_disable=memory";
	if (strcmp(hierarchy->memory.root, "/") != 0)
		return "only a part of the cgroup hierarchy is mounted; mount the host's at "
		       "/sys/fs/cgroup, or share the host's PID namespace";
	return NULL;
}

void hierarchy_find(struct hierarchy *hierarchy)
{
	*hierarchy = (struct hierarchy){0};
	enter_init_namespace();
	if (!access(INIT_ROOT "/", X_OK))
		snprintf(hierarchy->node_root, sizeof(hierarchy->node_root), INIT_ROOT);
	hierarchy_search(hierarchy, "/proc/self/mountinfo", "");
	if (strcmp(hierarchy->memory.root, "/") != 0)
		hierarchy_search(hierarchy, "/proc/1/mountinfo", INIT_ROOT);
	hierarchy->trouble = find_trouble(hierarchy);
}

bool hierarchy_folder_of(const struct cgroup_mount *mount, const char *path, char out[PATH_MAX])
{
	if (!*mount->folder || !cgroup_path_is_within(path, mount->root))
		return false;
	size_t skipped = mount->root[1] ? strlen(mount->root) : 0;
	return snprintf(out, PATH_MAX, "%s%s", mount->folder, path + skipped) < PATH_MAX;
}

struct walk {
	bool (*visit)(void *context, const char *path);
	void *context;
	char path[PATH_MAX];
};

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_MEMCG */
static bool walk_from(struct walk *walk, int parent, const char *name, int depth)
{
	struct stat status;
	if (fstatat(parent, name, &status, 0))
		return true;
	if (!walk->visit(walk->context, walk->path))
		return false;
	if (status.st_nlink == LEAF_LINKS || depth == DEEPEST_MEMCG)
		return true;
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder) {
		file_close(&fd);
		return true;
	}
	size_t length = walk->path[1] ? strlen(walk->path) : 0, room = PATH_MAX - length;
	bool going = true;
	for (const struct dirent *entry; going && (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0 &&
		    (size_t)snprintf(walk->path + length, room, "/%s", entry->d_name) < room)
			going = walk_from(walk, fd, entry->d_name, depth + 1);
	closedir(folder);
	return going;
}

void hierarchy_walk(const struct cgroup_mount *mount,
		    bool (*visit)(void *context, const char *path), void *context)
{
	struct walk walk = {visit, context, ""};
	memcpy(walk.path, mount->root, sizeof(walk.path));
	if (*mount->folder)
		walk_from(&walk, AT_FDCWD, mount->folder, 0);
}
