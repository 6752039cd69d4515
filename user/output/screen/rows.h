/* The rows of the process list: filtered, grouped and sorted, but not yet formatted. */
#pragma once

#include "output/grouping.h"
#include "output/screen/columns.h"

#define ROWS_FILTER_BYTES 512 /* room for the path of a container's cgroup */

/* A process, or a group of them. */
struct row {
	const struct process *process; /* null for a group */
	const struct snapshot *snapshot;
	const char *group;
	bool is_cgroup, folded;
	uint64_t key;
	int size; /* processes in it and below it */
	struct row *parent, *child, *next;
	struct figure order, resident; /* of it and all below it */
	const char *order_text;
};

/* What the user chose. */
struct arrangement {
	char filter[ROWS_FILTER_BYTES];
	enum grouping grouping;
	enum column_id sort;
	bool inverted;
	/* Groups start folded and trees unfolded; these turn that round, for all and for some. */
	bool all_toggled;
	uint64_t *toggled;
	size_t toggled_count;
};

/* Zeroed, it is empty. Valid until the history changes. */
struct rows {
	struct row *all, **shown;
	int all_count, shown_count, process_count;
};

void rows_build(struct rows *rows, const struct history *history,
		const struct arrangement *arrangement);
void rows_free(struct rows *rows);
void rows_toggle(struct arrangement *arrangement, const struct row *row);

/* True if the row stands for those below it too. */
bool rows_is_sum(const struct row *row);
struct figure rows_figure(const struct row *row, const struct column *column,
			  const struct history *history);
/* The row's process; in a sum, the one with the most urgent finding, or else the largest. */
const struct process *rows_leader(const struct row *row);
