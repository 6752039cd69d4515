/* Untrusted names as Prometheus labels. */
#pragma once

#include "snapshot/snapshot.h"

#define LABEL_VALUE_BYTES 256
/* Stands for all that a limit left without a series of its own. */
#define LABEL_OTHER "(other)"

/* Up to two labels, as they stand between the braces. */
struct labels {
	char text[2 * (2 * LABEL_VALUE_BYTES + 32)];
};

/* Appends key="value", with the value escaped and cut to LABEL_VALUE_BYTES. */
void labels_add(struct labels *labels, const char *key, const char *value);
/* The executable's base name, which unlike `comm` is whole and does not change. Returns `out`. */
const char *labels_process_name(char out[LABEL_VALUE_BYTES], const struct process *process);
