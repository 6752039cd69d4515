/* The processes on show: the latest snapshot's, those that ended lately, and the baseline's. */
#pragma once

#include "snapshot/snapshot.h"

struct history_entry {
	const struct process *process;
	const struct snapshot *snapshot;
	int age; /* in snapshots */
};

/* A zeroed history is empty. */
struct history {
	const struct snapshot *latest, *baseline;
	struct history_entry *entries;
	size_t entry_count;
	const struct process **baseline_by_pid;
	struct snapshot **owned;
	size_t owned_count;
};

/* True for an ended process that must stay on show. */
typedef bool history_keeps(const struct process *process, const void *context);

/* Takes the snapshot over. Pointers to earlier processes are then no longer valid. */
void history_add(struct history *history, struct snapshot *snapshot, history_keeps *keeps,
		 const void *context);
void history_free(struct history *history);

/* Tells a process from another that had its PID. */
uint64_t history_key(const struct process *process);
const struct process *history_find(const struct history *history, uint64_t key);

/* Makes the latest snapshot the baseline, or drops the baseline. */
void history_set_baseline(struct history *history, bool wanted);
/* The process as it was at the baseline: all zeros if it started later, null if not known. */
const struct process *history_base(const struct history *history, const struct process *process);
