/* One reading of a glibc heap: the arenas' own totals, less the free chunks that were counted. */
#pragma once

#include "collect/census/arenas.h"
#include "collect/census/tally.h"

struct glibc_reading {
	const char *unavailable; /* if set, only stack_resident_bytes is known */
	double in_use_bytes, free_bytes, error_bytes;
	bool estimated;
	double coverage; /* the share of the arenas that was walked */
	double resident_in_use_bytes, resident_free_bytes, stack_resident_bytes;
	struct tally sizes, vtables;
};

/* The scanner's request says whether there is a glibc heap to read. */
void heap_read(struct glibc_reading *reading, struct roots *roots, struct scanner *scanner,
	       bool threaded);
void heap_reading_free(struct glibc_reading *reading);
