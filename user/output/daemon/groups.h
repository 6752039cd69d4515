/* Sums processes into a bounded set of groups, whose counters outlive their processes. */
#pragma once

#include "base/hash.h"
#include "output/daemon/tally.h"

/* Long enough for Prometheus to scrape a group's last counts, and then to see it go. */
#define GROUP_EXPIRY_NS (300 * SECOND)
#define GROUP_FINDING_KINDS (FINDING_GROWTH + 1)
#define GROUP_TRACING_MODES (TRACING_EXACT + 1)
#define GROUP_CALLS (sizeof(struct syscall_counts) / sizeof(int64_t))

struct group_settings {
	bool by_name, by_cgroup;
	size_t max_groups; /* not counting the one for the rest */
};

/* Of the running processes. A figure that none of them has is NAN. */
struct group_gauges {
	double processes, heap_measured_processes, heap_blind_processes;
	double resident_bytes, anon_bytes, swap_bytes, mapped_bytes, growth_bytes_per_second;
	double heap_in_use_bytes, heap_free_bytes;
	double limit_bytes, limit_used_bytes; /* of the cgroup with the least room */
	double overhead_ratio;		      /* the highest */
	double tracing[GROUP_TRACING_MODES], findings[GROUP_FINDING_KINDS];
};

struct group {
	char *labels;
	int64_t occupied_ns;
	struct group_gauges gauges;
	struct tally leaks;

	double calls[GROUP_CALLS], oom_kills;
	struct tally failures;
	UT_hash_handle hh;
};

/* Zeroed and then configured, it is empty. */
struct groups {
	struct group_settings settings;
	struct group *table;
	struct group *other; /* also in the table; null while every process has its own group */
	struct member *members;
	uint64_t updates;
};

/* Indexes group.calls, and ends with a null. */
extern const char *const group_call_names[];

/* A figure of the snapshot as groups hold it: UNKNOWN becomes NAN. */
double groups_figure(int64_t figure);
/* Groups that the new settings have no place for are dropped. */
void groups_configure(struct groups *groups, const struct group_settings *settings);
/* Must see every snapshot that is taken, since only one holds a process's last counts. */
void groups_update(struct groups *groups, const struct snapshot *snapshot, int64_t now_ns);
void groups_free(struct groups *groups);
