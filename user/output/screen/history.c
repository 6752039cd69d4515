#include "output/screen/history.h"

#include <stdlib.h>

#include "output/screen/scroll.h"

/* An ended process keeps its whole snapshot in memory, so its stay is limited both ways. */
static const struct stay {
	int64_t duration_ms;
	int snapshots;
} ordinary_stay = {5000, 12}, oom_stay = {60000, 60};

static bool lingers(const struct history_entry *entry, int64_t now_ms)
{
	struct stay stay = entry->process->state == PROCESS_OOM_KILLED ? oom_stay : ordinary_stay;
	return entry->age < stay.snapshots && now_ms - entry->snapshot->time_ms < stay.duration_ms;
}

static bool is_used(const struct history *history, const struct snapshot *snapshot)
{
	if (snapshot == history->latest || snapshot == history->baseline)
		return true;
	/* Entries from earlier snapshots come first. */
	for (size_t i = 0; i < history->entry_count && history->entries[i].age; i++)
		if (history->entries[i].snapshot == snapshot)
			return true;
	return false;
}

static void free_unused(struct history *history)
{
	size_t kept = 0;
	EACH (snapshot, history->owned, history->owned_count) {
		if (is_used(history, *snapshot))
			history->owned[kept++] = *snapshot;
		else
			snapshot_free(*snapshot);
	}
	history->owned_count = kept;
}

void history_add(struct history *history, struct snapshot *snapshot, history_keeps *keeps,
		 const void *context)
{
	size_t count = 0;
	EACH (entry, history->entries, history->entry_count) {
		entry->age++;
		if (entry->process->state != PROCESS_RUNNING &&
		    (lingers(entry, snapshot->time_ms) || keeps(entry->process, context)))
			history->entries[count++] = *entry;
	}
	history->entries = memory_resize(history->entries, count + snapshot->process_count,
					 sizeof(*history->entries));
	EACH (process, snapshot->processes, snapshot->process_count)
		history->entries[count++] = (struct history_entry){process, snapshot, 0};
	history->entry_count = count;

	history->owned =
		memory_resize(history->owned, history->owned_count + 1, sizeof(*history->owned));
	history->latest = history->owned[history->owned_count++] = snapshot;
	free_unused(history);
}

void history_free(struct history *history)
{
	EACH (snapshot, history->owned, history->owned_count)
		snapshot_free(*snapshot);
	free(history->owned);
	free(history->entries);
	free(history->baseline_by_pid);
}

uint64_t history_key(const struct process *process)
{
	int64_t identity[] = {process->pid, process->started_ms};
	return scroll_key(SCROLL_KEY_SEED, identity, sizeof(identity));
}

const struct process *history_find(const struct history *history, uint64_t key)
{
	EACH (entry, history->entries, history->entry_count)
		if (history_key(entry->process) == key)
			return entry->process;
	return NULL;
}

static int by_identity(const void *left, const void *right)
{
	const struct process *a = *(const struct process *const *)left;
	const struct process *b = *(const struct process *const *)right;
	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return (a->started_ms > b->started_ms) - (a->started_ms < b->started_ms);
}

void history_set_baseline(struct history *history, bool wanted)
{
	const struct snapshot *baseline = history->baseline = wanted ? history->latest : NULL;
	size_t count = baseline ? baseline->process_count : 0;
	const struct process **index = history->baseline_by_pid =
		memory_resize(history->baseline_by_pid, count, sizeof(*index));
	for (size_t i = 0; i < count; i++)
		index[i] = &baseline->processes[i];
	qsort(index, count, sizeof(*index), by_identity);
}

const struct process *history_base(const struct history *history, const struct process *process)
{
	static const struct process unborn;
	if (!history->baseline)
		return NULL;
	const struct process **found =
		bsearch(&process, history->baseline_by_pid, history->baseline->process_count,
			sizeof(*found), by_identity);
	if (found)
		return *found;
	return process->started_ms >= history->baseline->time_ms ? &unborn : NULL;
}
