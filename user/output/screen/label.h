/* Short names for cgroups, findings and frames. */
#pragma once

#include "output/screen/paint.h"
#include "snapshot/snapshot.h"

struct mark {
	const char *sign, *meaning;
	enum style style;
	int weight; /* the gravest has the most */
};

/* Indexed by enum finding_kind; ends with a null sign. */
extern const struct mark label_marks[];

/* The gravest finding, or null. */
const struct finding *label_finding(const struct process *process);
/* "nginx.service", "docker 3f2a9c1b7d0e", or else the path. Not escaped; may point into `out`. */
const char *label_cgroup(char *out, size_t size, const char *path);
/* "function  file.c:12". A long name gives way to the file and line. */
void label_draw_frame(struct pen pen, enum style style, const struct frame *frame);
