/* What the tables on a process's page hold. tabs.c draws them. */
#pragma once

#include "base/text.h"
#include "output/screen/view.h"

#define MAX_FIGURES 3
#define RATE_FIGURE 2 /* always an estimate, and so not marked */

/* One line of a table. */
struct item {
	uint64_t key; /* finds it again in a later snapshot */
	int64_t bytes;
	bool estimated;
	struct short_text figures[MAX_FIGURES];
	const char *text;
	const struct site *site;
	bool is_lost;
};

struct items {
	struct pool pool;
	struct item *all;
	int count;
};

struct tab_table {
	const char *name;
	const char *titles[MAX_FIGURES], *text_title;
	const char *field; /* whose reason explains an empty table */
	const char *when_empty;
	void (*collect)(struct items *items, const struct process *process);
};

extern const struct tab_table tab_tables[TAB_COUNT];

/* No items if `process` is null. They may point into it. */
struct items tab_items_collect(const struct tab_table *table, const struct process *process);
void tab_items_free(struct items *items);
