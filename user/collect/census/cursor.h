/* Says what lies at each address of a segment, for addresses that only rise. It follows chunk
 * sizes where it can, and searches for a header where it has lost them. */
#pragma once

#include "collect/census/arenas.h"

enum stretch_kind {
	STRETCH_USED,	    /* one chunk */
	STRETCH_FREE,	    /* one chunk */
	STRETCH_UNSIZED,    /* the end of a chunk in use */
	STRETCH_UNREADABLE, /* damaged, swapped out, or changed while it was read */
	STRETCH_PENDING,    /* no header is near; a later one will tell */
};

struct stretch {
	enum stretch_kind kind;
	uint64_t start, end;
};

struct cursor {
	struct scanner *scanner;
	struct segment segment;
	struct stretch stretch;
	bool torn; /* a header was not where it should have been, and none has been found since */
	/* Once a run of pending stretches has ended: from `start` to `end` it was free, and the
	 * rest was of `kind`. The caller takes it, and sets `kind` back to STRETCH_PENDING. */
	struct stretch verdict;
};

void cursor_start(struct cursor *cursor, struct scanner *scanner, const struct segment *segment);
/* Makes `stretch` the one that holds `at`. The caller needs all up to `window_end`; a search for
 * a header goes on to `search_end`. */
void cursor_move(struct cursor *cursor, uint64_t at, uint64_t window_end, uint64_t search_end);
/* Gives the verdict on what is still pending at the segment's end. */
void cursor_finish(struct cursor *cursor);
/* Whether a run of consistent chunks starts at `at`. */
bool cursor_is_header(struct cursor *cursor, uint64_t at);
