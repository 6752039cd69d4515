/* Gives each process a place in a bounded set of groups. */
#pragma once

#include "output/daemon/group.h"

/* Long enough for Prometheus to scrape a group's last counts, and then to see it go. */
#define GROUP_EXPIRY_NS (300 * SECOND)

struct group_settings {
	bool by_name, by_cgroup;
	size_t max_groups; /* not counting the one for the rest */
};

/* Zeroed and then configured, it is empty. */
struct groups {
	struct group_settings settings;
	struct group *table;
	struct group *other; /* also in the table; null while every process has its own group */
	struct member *members;
	uint64_t updates;
};

/* Groups that the new settings have no place for are dropped. */
void groups_configure(struct groups *groups, const struct group_settings *settings);
/* Must see every snapshot that is taken, since only one holds a process's last counts. */
void groups_update(struct groups *groups, const struct snapshot *snapshot, int64_t now_ns);
void groups_free(struct groups *groups);
