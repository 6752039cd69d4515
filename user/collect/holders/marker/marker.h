/* Conservative marking: any word that holds an address in a block keeps that block. */
#pragma once

#include "collect/holders/marker/fetcher.h"
#include "collect/holders/marker/frontier.h"
#include "collect/holders/marker/span_filter.h"
#include "collect/holders/marker/tally.h"
#include "collect/holders/marker/tree.h"

/* A list of addresses, each with a node in its top 16 bits. */
struct pointers {
	uint64_t *items;
	size_t count;
};

#define PENDING_LOOK_UPS 16

struct marker {
	struct fetcher fetcher;
	struct blocks blocks;
	struct tree tree;
	struct class_tally kept;
	int64_t marks, marked_bytes;

	struct frontier frontier;
	/* Goes before the frontier: work in the tile at hand, and what the frontier cannot take. */
	struct pointers stack;
	uint64_t tile_at_hand;
	struct look_up {
		uint64_t word;
		uint16_t node;
	} look_ups[PENDING_LOOK_UPS];
	unsigned look_ups_begun, look_ups_done;
	/* Pointers to no known block. It may have been allocated since the blocks were listed. */
	struct pointers strays;
	/* Blocks that a pointer leads deep into. They wait for an owner, who points to the
	 * start. */
	struct pointers cursors;
	struct span_filter constants;
	struct span last_constants;
	/* If it is not empty, disguised pointers into it count too, and no holder is credited. */
	struct span suspect_range;
};

/* Says who holds `found->block`, to which the word at `found->place` points. The block is empty
 * for a stray. */
struct claimant {
	uint16_t (*claim)(struct claimant *claimant, struct tree *tree, struct node *found);
	uint16_t node; /* the answer if there is no function */
};

/* `marker->fetcher.failure` tells of any error. */
void marker_init(struct marker *marker, const struct subject *subject, int64_t frontier_bytes);
void marker_free(struct marker *marker);

/* These mark what is pointed to directly, and perhaps more. */
void marker_scan(struct marker *marker, struct span span, struct claimant *claimant);
void marker_scan_words(struct marker *marker, const uint64_t *words, size_t count,
		       struct claimant *claimant);
/* Marks everything that can be reached from what is marked. */
void marker_flood(struct marker *marker);
/* After the blocks were listed again: marks from the strays, and from the nodes' own blocks. */
void marker_catch_up(struct marker *marker);

/* Adds the block under its type and size. */
void marker_count(struct marker *marker, struct class_tally *tally, struct span block);
