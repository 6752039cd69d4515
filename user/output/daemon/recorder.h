/* The flight recorder: a report of each OOM-killed process, in a folder of bounded size. */
#pragma once

#include "base/error.h"
#include "snapshot/snapshot.h"

/* A whole cgroup can be killed at once; only its largest processes get a report. */
#define RECORDER_MAX_REPORTS_AT_ONCE 16
/* Beside the victim. More would be too small to matter. */
#define RECORDER_MAX_OTHER_PROCESSES 32

struct recorder {
	const char *folder;
	int64_t limit_bytes;
	int64_t saved, not_saved;
};

/* Saves, logs and counts the OOM kills in `snapshot`. */
void recorder_record(struct recorder *recorder, const struct snapshot *snapshot);
/* Deletes the oldest reports until the rest fit. Other files are neither counted nor touched. */
void recorder_trim(const struct recorder *recorder);
