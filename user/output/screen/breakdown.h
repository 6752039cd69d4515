/* A bar of parts that add up, and its legend. */
#pragma once

#include "output/screen/paint.h"
#include "snapshot/snapshot.h"

#define BREAKDOWN_MAX_PARTS 16

struct breakdown_part {
	const char *name;
	const char *letter; /* tells it apart where there is no colour */
	enum style style;
	int64_t bytes;
	bool estimated;
	double bytes_per_second;
};

/* It has no part that is 0. */
struct breakdown {
	struct breakdown_part parts[BREAKDOWN_MAX_PARTS];
	size_t count;
	double total_bytes; /* of the known parts */
};

struct breakdown breakdown_of_process(const struct process *process);
struct breakdown breakdown_of_cgroup(const struct cgroup_info *cgroup);
struct breakdown breakdown_of_host(const struct system_info *host);

enum legend {
	LEGEND_SIZES,
	LEGEND_SHARES, /* a grid, with each part's share */
	LEGEND_RATES,  /* a grid, with each part's growth */
	LEGEND_LARGE,  /* only the parts that show in the bar */
};

/* Fills the pen's width. */
void breakdown_draw_bar(const struct breakdown *breakdown, struct pen pen);
/* Returns the number of lines that it needs. */
int breakdown_draw_legend(const struct breakdown *breakdown, struct area area, enum legend legend);
