/* Which cgroups each process is in, on v1 and v2. */
#pragma once

#include <limits.h>

#include "ledger/memcgs.h"

/* Shared by the processes whose /proc/PID/cgroup is the same. */
struct cgroup {
	UT_hash_handle hh;
	char *membership; /* the text of that file */
	char *path;	  /* as it is shown */
	char *unified, *memory_v1;
	struct memcg *memcg; /* that is charged for them, or null */
	int users;
};

struct cgroup_mount {
	char folder[PATH_MAX]; /* empty if there is none */
	char root[PATH_MAX];   /* the cgroup that is at `folder` */
};

/* It does not change once memwatch has started. */
struct hierarchy {
	int version;		    /* that has the memory controller: 1 or 2; 0 for neither */
	struct cgroup_mount memory; /* where its counters are read */
	struct cgroup_mount v1, v2; /* as the user sees them */
	char node_root[16];	    /* what to put before a path of the host's */
	const char *trouble;	    /* why cgroups cannot be seen, and the remedy; or null */
};

struct cgroups {
	struct cgroup *table;
	struct hierarchy hierarchy;
	struct memcgs memcgs;
};

/* Pass the result to cgroups_leave(). */
struct cgroup *cgroups_join_membership(struct cgroups *cgroups, const char *membership);
void cgroups_leave(struct cgroups *cgroups, struct cgroup *cgroup);
void cgroups_free(struct cgroups *cgroups);

/* These take null for a cgroup that is not known. */
struct memcg *cgroups_memcg(const struct cgroup *cgroup);
/* Whether the kernel is taking pages from its processes: see memcg_is_short(). */
bool cgroups_is_reclaiming(const struct cgroup *cgroup);
/* True if `cgroup` is `path` or below it. `path` may begin with where cgroups are mounted. */
bool cgroups_is_within(const struct cgroups *cgroups, const struct cgroup *cgroup,
		       const char *path);
/* The same for a memory cgroup. */
bool cgroups_memcg_is_within(const struct cgroups *cgroups, const struct memcg *memcg,
			     const char *path);
