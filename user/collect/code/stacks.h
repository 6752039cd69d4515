/* Finds the code that a stack from BPF passes through, and finishes the walks that BPF could not.
 */
#pragma once

#include "collect/runtimes/frame_reader.h"
#include "collect/sources.h"

/* The work on one image's backlog, away from the ledger. */
struct resolver {
	struct sources *sources;
	struct image_handle image;
	struct code code;		   /* a copy, which replaces the image's afterwards */
	struct frame_reader *frame_reader; /* the image's */
	struct known_frame *known_frames;
	struct pool pool;
};

struct resolved_stack {
	enum site_kind kind;
	bool truncated, extends_managed_heap;
	size_t location_count;
	struct location locations[];
};

/* Adds to the resolver's code every file that the process maps now. */
void stacks_scan_code(struct resolver *resolver);
/* `copy` is null if there is none. The caller frees the result. */
struct resolved_stack *stacks_resolve(struct resolver *resolver, const struct stack_record *record,
				      const struct stack_copy_record *copy);
/* Frees what resolving has kept, but for the code. */
void stacks_finish(struct resolver *resolver);
