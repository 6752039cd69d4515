/* Says what lies at each address of a segment, for addresses that only rise. It follows chunk
 * sizes where it can, and searches for a header where it has lost them. */
#pragma once

#include "collect/heaps/glibc/arenas.h"

enum piece_kind {
	PIECE_USED,	  /* one chunk */
	PIECE_FREE,	  /* one chunk */
	PIECE_UNSIZED,	  /* the end of a chunk in use */
	PIECE_UNREADABLE, /* damaged, swapped out, or changed while it was read */
};

struct piece {
	enum piece_kind kind;
	uint64_t start, end;
};

struct chunk_reader {
	struct scanner *scanner;
	struct segment segment;
	struct piece piece;
	bool lost; /* no header is known to lie at the piece's end */
	bool torn; /* a header was not where it should have been, and none has been found since */
};

void chunk_reader_start(struct chunk_reader *reader, struct scanner *scanner,
			const struct segment *segment);
/* Makes `piece` the one that holds `at`. The caller will go on to `cluster_end`. */
void chunk_reader_move(struct chunk_reader *reader, uint64_t at, uint64_t cluster_end);
/* Whether a run of consistent chunks starts at `at`. */
bool chunk_reader_is_header(const struct chunk_reader *reader, uint64_t at);
