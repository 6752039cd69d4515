#include "output/daemon/group.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "snapshot/headline.h"

#define OTHER_FAILURE "call=\"" LABEL_OTHER "\",errno=\"" LABEL_OTHER "\""
#define OTHER_LEAK "function=\"" LABEL_OTHER "\""

const char *const group_call_names[] = {"mmap", "munmap", "mremap", "brk", "shmat", "shmdt", NULL};

double group_figure(int64_t figure)
{
	return figure == UNKNOWN ? NAN : (double)figure;
}

static void add(double *sum, double figure)
{
	if (!isnan(figure))
		*sum = isnan(*sum) ? figure : *sum + figure;
}

void group_clear_gauges(struct group *group)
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
	sums_clear(&group->leaks);
}

static void add_limit(struct group_gauges *gauges, const struct process *process)
{
	double limit = group_figure(process->limit_bytes),
	       used = group_figure(process->limit_used_bytes);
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
	add(&gauges->resident_bytes, group_figure(process->footprint.resident_bytes));
	add(&gauges->anon_bytes, group_figure(process->footprint.anon_bytes));
	add(&gauges->swap_bytes, group_figure(process->footprint.swap_bytes));
	add(&gauges->mapped_bytes, group_figure(process->footprint.mapped_bytes));
	add(&gauges->growth_bytes_per_second, process->footprint.growth_bytes_per_second);
	add(&gauges->heap_in_use_bytes, group_figure(process->heap.in_use_bytes));
	add(&gauges->heap_free_bytes, group_figure(process->heap.free_bytes));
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
		*sums_find(&group->leaks, labels.text, OTHER_LEAK) += site->growth_bytes_per_second;
	}
}

/* Adds to `counter` what `count` has gained on `*counted`. */
static void add_gain(double *counter, double *counted, double count)
{
	if (isnan(count))
		return;
	add(counter, count > *counted ? count - *counted : 0);
	*counted = count;
}

static void add_failures(struct group *group, const struct process *process, struct sums *counted)
{
	/* One call and errno may be listed under several causes. */
	struct sums counts = {0};
	EACH (failure, process->failures, process->failure_count) {
		struct labels labels = {0};
		labels_add(&labels, "call", failure->call);
		labels_add(&labels, "errno", failure->errno_name);
		*sums_find(&counts, labels.text, OTHER_FAILURE) += (double)failure->count;
	}
	EACH (entry, counts.entries, counts.count)
		add_gain(sums_find(&group->failures, entry->labels, OTHER_FAILURE),
			 sums_find(counted, entry->labels, OTHER_FAILURE), entry->value);
	sums_clear(&counts);
}

void group_add(struct group *group, const struct process *process, struct group_counted *counted)
{
	int64_t calls[GROUP_CALLS];
	memcpy(calls, &process->syscalls, sizeof(calls));
	for (size_t i = 0; i < GROUP_CALLS; i++)
		add_gain(&group->calls[i], &counted->calls[i], group_figure(calls[i]));
	add_failures(group, process, &counted->failures);
	group->oom_kills += process->state == PROCESS_OOM_KILLED;

	if (process->state == PROCESS_RUNNING) {
		add_gauges(&group->gauges, process);
		add_leaks(group, process);
	}
}

struct group *group_new(const char *labels)
{
	struct group *group = memory_new(1, sizeof(*group));
	group->labels = memory_copy_text(labels);
	group_clear_gauges(group);
	EACH (count, group->calls, GROUP_CALLS)
		*count = NAN;
	return group;
}

void group_free(struct group *group)
{
	sums_clear(&group->leaks);
	sums_clear(&group->failures);
	free(group->labels);
	free(group);
}
