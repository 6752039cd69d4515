/* What can be told of JSON text from its brackets alone, before it is given to the parser.
 * Jansson parses and checks all of it. But its tree of a whole large run takes three times the time
 * and the memory of reading the run this way, and it can neither bound that tree nor skip to the
 * last line of a stream. */
#pragma once

#include "base/error.h"

struct span {
	const char *start, *end;
};

struct outline {
	/* The snapshot, with every line where it was and each stack as the numbers of its frames:
	 * "7,0,". Frames are most of a run and few are distinct, so each is parsed only once. */
	char *text;
	size_t size;
	struct span snapshot;
	struct span *frames;
	size_t frame_count;
	size_t cut_line; /* where a later snapshot starts that does not end, or 0 */
};

/* Finds the last whole object in `file` and enforces the limits. Call outline_free() even on
 * failure. */
int outline_make(struct outline *outline, struct span file, struct error *error);
void outline_free(struct outline *outline);
/* The number of the line that `position` is on. */
size_t outline_line(struct span file, const char *position);
