/* Figures that several outputs work out from a snapshot, so that they all agree. */
#pragma once

#include "snapshot/snapshot.h"

/* UNKNOWN becomes NAN. */
double totals_real(int64_t amount);
/* A sum of what is known: NAN only if both are. */
double totals_add(double a, double b);

struct heap_list {
	const struct heap *all;
	size_t count;
};

/* All its heaps. A run that was saved before `heaps` existed has only malloc's. */
struct heap_list totals_heaps(const struct process *process);
/* True if it has a heap beside malloc's, which is all that its timeline and its peak cover. */
bool totals_has_runtime_heap(const struct process *process);
/* The sum of those that were read, as old as the oldest reading. It has no name and no lists. */
struct heap totals_heap(const struct process *process);
/* UNKNOWN until holders have been looked for. */
int64_t totals_lost_bytes(const struct process *process);

/* The cgroup that holds `process` and has the least room under its limit, or null. */
const struct cgroup_info *totals_limiting_cgroup(const struct snapshot *snapshot,
						 const struct process *process);
/* The deepest listed cgroup that holds the one at `path`, or null. `path` may be null. */
const struct cgroup_info *totals_find_cgroup(const struct snapshot *snapshot, const char *path);
/* The cgroups with the most urgent findings first, then by unreclaimable bytes. Unless `all` are
 * asked for, those that only group others are left out. The caller frees the list. */
const struct cgroup_info **totals_rank_cgroups(const struct snapshot *snapshot, bool all,
					       size_t *count);
