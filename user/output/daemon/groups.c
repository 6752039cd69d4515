#include "output/daemon/groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "snapshot/headline.h"

#define OTHER_FAILURE "call=\"" LABEL_OTHER "\",errno=\"" LABEL_OTHER "\""
#define OTHER_LEAK "function=\"" LABEL_OTHER "\""

/* A process, and how much of its counts its groups have been given. */
struct member {
	struct member_key {
		int64_t pid, started_ms;
	} key;
	const struct process *process; /* valid during an update */
	uint64_t seen_in_update;
	char *executable, *cgroup; /* what `group` was chosen by */
	struct group *group;
	double calls[GROUP_CALLS];
	struct tally failures;
	UT_hash_handle hh;
};

const char *const group_call_names[] = {"mmap", "munmap", "mremap", "brk", "shmat", "shmdt", NULL};

double groups_figure(int64_t figure)
{
	return figure == UNKNOWN ? NAN : (double)figure;
}

static void add(double *sum, double figure)
{
	if (!isnan(figure))
		*sum = isnan(*sum) ? figure : *sum + figure;
}

static void clear_gauges(struct group *group)
{
	group->gauges = (struct group_gauges){
		.resident_bytes = NAN,
		.anon_bytes = NAN,
		.swap_bytes = NAN,
		.mapped_bytes = NAN,
		.growth_bytes_per_second = NAN,
		.heap_in_use_bytes = NAN,
		.heap_free_bytes = NAN,
		.limit_bytes = NAN,
		.limit_used_bytes = NAN,
		.overhead_ratio = NAN,
	};
	tally_clear(&group->leaks);
}

static void add_limit(struct group_gauges *gauges, const struct process *process)
{
	double limit = groups_figure(process->limit_bytes),
	       used = groups_figure(process->limit_used_bytes);
	if (isnan(limit - used) || limit - used >= gauges->limit_bytes - gauges->limit_used_bytes)
		return;
	gauges->limit_bytes = limit;
	gauges->limit_used_bytes = used;
}

static void add_gauges(struct group_gauges *gauges, const struct process *process)
{
	gauges->processes++;
	gauges->heap_measured_processes += process->heap.in_use_bytes != UNKNOWN;
	gauges->heap_blind_processes += !process->heap.allocator;
	add(&gauges->resident_bytes, groups_figure(process->footprint.resident_bytes));
	add(&gauges->anon_bytes, groups_figure(process->footprint.anon_bytes));
	add(&gauges->swap_bytes, groups_figure(process->footprint.swap_bytes));
	add(&gauges->mapped_bytes, groups_figure(process->footprint.mapped_bytes));
	add(&gauges->growth_bytes_per_second, process->footprint.growth_bytes_per_second);
	add(&gauges->heap_in_use_bytes, groups_figure(process->heap.in_use_bytes));
	add(&gauges->heap_free_bytes, groups_figure(process->heap.free_bytes));
	add_limit(gauges, process);
	gauges->overhead_ratio =
		fmax(gauges->overhead_ratio, process->tracing.overhead_percent / 100);
	gauges->tracing[process->tracing.mode]++;
	EACH (finding, process->findings, process->finding_count)
		gauges->findings[finding->kind]++;
}

static void add_leaks(struct group *group, const struct process *process)
{
	EACH (site, process->sites, process->site_count) {
		if (!site->suspect)
			break;
		const struct frame *frame = headline_frame(site);
		if (!frame || !isfinite(site->growth_bytes_per_second))
			continue;
		char name[LABEL_VALUE_BYTES];
		struct labels labels = {0};
		labels_add(&labels, "function", headline_frame_name(name, sizeof(name), frame));
		*tally_sum(&group->leaks, labels.text, OTHER_LEAK) += site->growth_bytes_per_second;
	}
}

/* Adds to `counter` what `count` has gained on `*given`. */
static void give(double *counter, double *given, double count)
{
	if (isnan(count))
		return;
	add(counter, count > *given ? count - *given : 0);
	*given = count;
}

static void add_failures(struct member *member)
{
	/* One call and errno may be listed under several causes. */
	struct tally counts = {0};
	EACH (failure, member->process->failures, member->process->failure_count) {
		struct labels labels = {0};
		labels_add(&labels, "call", failure->call);
		labels_add(&labels, "errno", failure->errno_name);
		*tally_sum(&counts, labels.text, OTHER_FAILURE) += (double)failure->count;
	}
	EACH (entry, counts.entries, counts.count)
		give(tally_sum(&member->group->failures, entry->labels, OTHER_FAILURE),
		     tally_sum(&member->failures, entry->labels, OTHER_FAILURE), entry->sum);
	tally_clear(&counts);
}

static void add_member(struct member *member, int64_t now_ns)
{
	const struct process *process = member->process;
	struct group *group = member->group;
	group->occupied_ns = now_ns;

	int64_t calls[GROUP_CALLS];
	memcpy(calls, &process->syscalls, sizeof(calls));
	for (size_t i = 0; i < GROUP_CALLS; i++)
		give(&group->calls[i], &member->calls[i], groups_figure(calls[i]));
	add_failures(member);
	group->oom_kills += process->state == PROCESS_OOM_KILLED;

	if (process->state == PROCESS_RUNNING) {
		add_gauges(&group->gauges, process);
		add_leaks(group, process);
	}
}

static size_t own_group_count(const struct groups *groups)
{
	return HASH_COUNT(groups->table) - (groups->other != NULL);
}

/* Null if there is no such group, and `may_add` is false. */
static struct group *group_for(struct groups *groups, const char *name, const char *cgroup,
			       bool may_add)
{
	struct labels labels = {0};
	if (groups->settings.by_name)
		labels_add(&labels, "name", name);
	if (groups->settings.by_cgroup)
		labels_add(&labels, "cgroup", cgroup);

	struct group *group;
	HASH_FIND_STR(groups->table, labels.text, group);
	if (group || !may_add)
		return group;

	group = memory_new(1, sizeof(*group));
	group->labels = memory_copy_text(labels.text);
	clear_gauges(group);
	EACH (count, group->calls, GROUP_CALLS)
		*count = NAN;
	HASH_ADD_KEYPTR(hh, groups->table, group->labels, strlen(group->labels), group);
	return group;
}

static void place(struct groups *groups, struct member *member)
{
	char name[LABEL_VALUE_BYTES];
	member->group = group_for(groups, labels_process_name(name, member->process),
				  member->process->cgroup,
				  own_group_count(groups) < groups->settings.max_groups);
	if (!member->group)
		member->group = groups->other = group_for(groups, LABEL_OTHER, LABEL_OTHER, true);
}

/* Makes `*copy` equal to `text`. Returns whether that changed it. */
static bool remember(char **copy, const char *text)
{
	text = text ? text : "";
	if (*copy && strcmp(*copy, text) == 0)
		return false;
	free(*copy);
	*copy = memory_copy_text(text);
	return true;
}

/* Its group is null if one must be chosen. */
static struct member *member_for(struct groups *groups, const struct process *process)
{
	struct member_key key = {process->pid, process->started_ms};
	struct member *member;
	HASH_FIND_KEY(groups->members, key, member);
	if (!member) {
		member = memory_new(1, sizeof(*member));
		member->key = key;
		HASH_ADD_KEY(groups->members, key, member);
	}
	member->process = process;
	member->seen_in_update = groups->updates;

	bool renamed = remember(&member->executable,
				process->executable ? process->executable : process->name);
	bool moved = remember(&member->cgroup, process->cgroup);
	bool may_leave_other = member->group == groups->other &&
			       own_group_count(groups) < groups->settings.max_groups;
	if (renamed || moved || may_leave_other)
		member->group = NULL;
	return member;
}

static void free_member(struct member *member)
{
	tally_clear(&member->failures);
	free(member->executable);
	free(member->cgroup);
	free(member);
}

static void free_group(struct group *group)
{
	tally_clear(&group->leaks);
	tally_clear(&group->failures);
	free(group->labels);
	free(group);
}

static void drop_group(struct groups *groups, struct group *group)
{
	if (group == groups->other)
		groups->other = NULL;
	HASH_DEL(groups->table, group);
	free_group(group);
}

static void drop_ended(struct groups *groups, int64_t now_ns)
{
	struct member *member, *next_member;
	HASH_ITER (hh, groups->members, member, next_member) {
		if (member->seen_in_update != groups->updates) {
			HASH_DEL(groups->members, member);
			free_member(member);
		}
	}
	struct group *group, *next_group;
	HASH_ITER (hh, groups->table, group, next_group)
		if (now_ns - group->occupied_ns > GROUP_EXPIRY_NS)
			drop_group(groups, group);
}

static int largest_first(const void *left, const void *right)
{
	int64_t a = (*(struct member *const *)left)->process->footprint.resident_bytes;
	int64_t b = (*(struct member *const *)right)->process->footprint.resident_bytes;
	return (a < b) - (a > b);
}

void groups_update(struct groups *groups, const struct snapshot *snapshot, int64_t now_ns)
{
	groups->updates++;
	for (struct group *group = groups->table; group; group = group->hh.next)
		clear_gauges(group);

	struct member **waiting = memory_new(snapshot->process_count, sizeof(*waiting));
	size_t waiting_count = 0;
	EACH (process, snapshot->processes, snapshot->process_count) {
		struct member *member = member_for(groups, process);
		if (member->group)
			add_member(member, now_ns);
		else
			waiting[waiting_count++] = member;
	}
	/* When places are short, they go to the processes that matter most. */
	qsort(waiting, waiting_count, sizeof(*waiting), largest_first);
	EACH (member, waiting, waiting_count) {
		place(groups, *member);
		add_member(*member, now_ns);
	}
	free(waiting);
	drop_ended(groups, now_ns);
}

void groups_configure(struct groups *groups, const struct group_settings *settings)
{
	bool relabelled = settings->by_name != groups->settings.by_name ||
			  settings->by_cgroup != groups->settings.by_cgroup;
	groups->settings = *settings;
	for (struct member *member = groups->members; member; member = member->hh.next)
		member->group = NULL;

	size_t kept = 0;
	struct group *group, *next;
	HASH_ITER (hh, groups->table, group, next)
		if (relabelled || (group != groups->other && ++kept > settings->max_groups))
			drop_group(groups, group);
}

void groups_free(struct groups *groups)
{
	HASH_RELEASE(groups->members, free_member);
	HASH_RELEASE(groups->table, free_group);
	groups->other = NULL;
}
