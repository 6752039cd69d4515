/* The host's memory. */
#pragma once

#include "snapshot/cgroup.h"

/* The known parts sum to total_bytes. Those that can be had at once come last. */
enum system_part {
	SYSTEM_ANON,
	SYSTEM_SHARED, /* tmpfs, memfds and shared memory */
	SYSTEM_HUGE_PAGE_POOLS,
	SYSTEM_SOCKETS,
	SYSTEM_PAGE_TABLES,
	SYSTEM_KERNEL_STACKS,
	SYSTEM_SLAB_UNRECLAIMABLE,
	SYSTEM_VMALLOC,	   /* with per-CPU data, and without kernel stacks */
	SYSTEM_COMPRESSED, /* zswap and zram */
	SYSTEM_OTHER,	   /* in none of the kernel's counters: drivers, a balloon, pipes */
	SYSTEM_SLAB_RECLAIMABLE,
	SYSTEM_PAGE_CACHE,
	SYSTEM_FREE,
	SYSTEM_PART_COUNT,
};

extern const struct part_name system_part_names[SYSTEM_PART_COUNT];

/* A slab cache, or a mounted tmpfs. */
struct memory_user {
	const char *name;
	int64_t bytes;
};

struct system_info {
	int64_t total_bytes; /* UNKNOWN if the host was not read, as in older saved runs */
	int64_t available_bytes;
	int64_t swap_total_bytes, swap_used_bytes;
	int64_t committed_bytes;
	int64_t commit_limit_bytes; /* UNKNOWN unless overcommit is strict */
	double pressure_percent;    /* of the last 10 s in which some task waited for memory */
	int64_t part_bytes[SYSTEM_PART_COUNT];
	double part_bytes_per_second[SYSTEM_PART_COUNT];
	struct memory_user *slab_caches, *tmpfs_mounts; /* the largest few, largest first */
	size_t slab_cache_count, tmpfs_mount_count;
	struct finding *findings;
	size_t finding_count;
	const char *cgroups_unavailable; /* why cgroups are not shown, and the remedy; or null */
};

/* Makes every figure unknown. */
void system_info_init(struct system_info *system);
