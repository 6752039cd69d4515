/* Says what lies at each address of a segment, for addresses that only rise. It follows chunk
 * sizes where it can, and searches for a header where it has lost them. */
#pragma once

#include "collect/census/arenas.h"

enum stretch_kind {
	STRETCH_USED,	    /* one chunk */
	STRETCH_FREE,	    /* one chunk */
	STRETCH_UNSIZED,    /* the end of a chunk in use */
	STRETCH_UNREADABLE, /* damaged, swapped out, or changed while it was read */
};

struct stretch {
	enum stretch_kind kind;
	uint64_t start, end;
};

struct cursor {
	struct scanner *scanner;
	struct segment segment;
	struct stretch stretch;
	bool lost; /* no header is known to lie at the stretch's end */
	bool torn; /* a header was not where it should have been, and none has been found since */
};

void cursor_start(struct cursor *cursor, struct scanner *scanner, const struct segment *segment);
/* Makes `stretch` the one that holds `at`. The caller will go on to `window_end`. */
void cursor_move(struct cursor *cursor, uint64_t at, uint64_t window_end);
/* Whether a run of consistent chunks starts at `at`. */
bool cursor_is_header(const struct cursor *cursor, uint64_t at);
