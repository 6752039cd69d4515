/* The columns of the process list. One table drives headers, widths, sorting, cells and help. */
#pragma once

#include "output/screen/history.h"
#include "output/screen/paint.h"

/* In their order on the screen. */
enum column_id {
	COLUMN_MARK,
	COLUMN_PID,
	COLUMN_NAME,
	COLUMN_RESIDENT,
	COLUMN_GROWTH,
	COLUMN_TREND,
	COLUMN_HEAP,
	COLUMN_FREE,
	COLUMN_MAPPED,
	COLUMN_SWAP,
	COLUMN_CALLS,
	COLUMN_LIMIT,
	COLUMN_TRACING,
	COLUMN_UNIT,
	COLUMN_SITE,
	COLUMN_COUNT,
};

struct figure {
	double value; /* NAN if not known */
	bool estimated;
	bool partial;	  /* a sum that lacks some processes */
	bool overcounted; /* a sum that counts shared pages in each process */
	bool is_change, is_old;
};

struct row;

typedef double column_value(const struct process *process);

struct column {
	const char *title, *help;
	int width, widest;
	int rank;	 /* a narrow screen drops the highest first */
	bool is_number;	 /* aligned right; a mark may take the space before it */
	bool ascending;	 /* in its usual order */
	bool by_highest; /* a group has its members' highest value, not their sum */
	bool from_baseline, from_census;
	/* It sorts by one of these, or not at all. */
	column_value *value;
	const char *(*text)(const struct process *process);
	column_value *value_in_sum; /* if set, counts what processes share only once */
	void (*draw)(struct pen *pen, const struct row *row, struct figure figure);
};

extern const struct column columns[COLUMN_COUNT];

/* Since the baseline, if there is one and the column follows it. */
struct figure columns_figure(const struct column *column, const struct history *history,
			     const struct process *process);
/* The same, as a term of a sum over processes. */
struct figure columns_figure_in_sum(const struct column *column, const struct history *history,
				    const struct process *process);
/* Shares `width` among the columns; one that is left out gets 0. `needed` never is. */
void columns_lay_out(int widths[COLUMN_COUNT], int width, enum column_id needed, int name_width);
