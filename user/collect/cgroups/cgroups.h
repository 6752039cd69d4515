/* Which cgroup a process is in, and how near that is to its memory limit. v1 and v2. */
#pragma once

#include <sys/types.h>

#include "base/hash.h"

struct cgroup {
	UT_hash_handle hh;
	char *membership; /* the text of /proc/PID/cgroup */
	char *path;	  /* as it is shown */
	char *unified, *memory_v1;
	int users;

	/* The limit with the least room left, of this cgroup and those above it. */
	int64_t limit_bytes, used_bytes;
	int64_t limit_hits, reclaimed_ns, read_ns;
};

struct cgroups {
	struct cgroup *table;
	struct hierarchy {
		char *mount, *root;
	} v1, v2;
};

void cgroups_start(struct cgroups *cgroups);
void cgroups_free(struct cgroups *cgroups);

/* Null if the process has gone. Pass the result to cgroups_leave(). */
struct cgroup *cgroups_join(struct cgroups *cgroups, pid_t task);
struct cgroup *cgroups_join_membership(struct cgroups *cgroups, const char *membership);
void cgroups_leave(struct cgroups *cgroups, struct cgroup *cgroup);

/* Rereads the limit if it was last read more than `age_ns` ago. */
void cgroups_refresh(const struct cgroups *cgroups, struct cgroup *cgroup, int64_t age_ns);
bool cgroups_is_reclaiming(const struct cgroup *cgroup);
/* True if `cgroup` is `path` or below it. `path` may begin with where cgroups are mounted. */
bool cgroups_is_within(const struct cgroups *cgroups, const struct cgroup *cgroup,
		       const char *path);
