#include "collect/holders/marker/marker.h"

#include <errno.h>
#include <stdlib.h>

#include "collect/holders/marker/sieve.h"

#define WORD sizeof(uint64_t)
#define STACK_CAPACITY (1 << 17)
#define STRAYS_CAPACITY (1 << 17)
#define CURSORS_CAPACITY (1 << 16)
/* An owner's pointer skips at most a header, or pads to an alignment. */
#define CURSOR_OFFSET_BYTES 4096
/* A filter of 8 KiB. */
#define CONSTANTS_REACH_BYTES (4 * GIB)
#define MASK_WORDS 64
#define LOW_TAG_LIMIT 16
#define BYTE_ONES 0x0101010101010101ULL

void marker_init(struct marker *marker, const struct subject *subject, int64_t frontier_bytes)
{
	*marker = (struct marker){.stack.items = memory_resize(NULL, STACK_CAPACITY, WORD),
				  .strays.items = memory_resize(NULL, STRAYS_CAPACITY, WORD),
				  .cursors.items = memory_resize(NULL, CURSORS_CAPACITY, WORD)};
	fetcher_init(&marker->fetcher, subject);
	blocks_init(&marker->blocks);
	tree_init(&marker->tree);
	class_tally_init(&marker->kept);
	frontier_init(&marker->frontier, frontier_bytes);
	span_filter_init(&marker->constants, __builtin_ctzll(TILE_BYTES), CONSTANTS_REACH_BYTES);
	EACH (span, subject->layout.constants.items, subject->layout.constants.count)
		span_filter_add(&marker->constants, *span);
}

void marker_free(struct marker *marker)
{
	fetcher_free(&marker->fetcher);
	blocks_free(&marker->blocks);
	tree_free(&marker->tree);
	class_tally_free(&marker->kept);
	frontier_free(&marker->frontier);
	span_filter_free(&marker->constants);
	free(marker->stack.items);
	free(marker->strays.items);
	free(marker->cursors.items);
}

static bool is_confirming(const struct marker *marker)
{
	return marker->suspect_range.end;
}

static inline bool is_constant(struct marker *marker, uint64_t address)
{
	if (!(span_filter_may_hold(&marker->constants, address) & (address >= TILE_BYTES) &
	      !(address >> ADDRESS_BITS)))
		return false;
	if (span_holds(marker->last_constants, address))
		return true;
	const struct span *span = spans_find(&marker->fetcher.subject->layout.constants, address);
	if (span)
		marker->last_constants = *span;
	return span;
}

static void append(struct pointers *pointers, uint64_t address, uint16_t node)
{
	pointers->items[pointers->count++] = address | (uint64_t)node << ADDRESS_BITS;
}

static void add_work(struct marker *marker, uint64_t address, uint16_t node, bool is_urgent)
{
	is_urgent &= marker->stack.count < STACK_CAPACITY / 2;
	if (!is_urgent && frontier_add(&marker->frontier, &marker->blocks, address, node))
		return;
	if (marker->stack.count < STACK_CAPACITY)
		append(&marker->stack, address, node);
	else
		marker->fetcher.failure = -ENOMEM;
}

static uint16_t claim(struct marker *marker, struct claimant *claimant, struct node found)
{
	return claimant->claim ? claimant->claim(claimant, &marker->tree, &found) : claimant->node;
}

static void mark(struct marker *marker, uint64_t start, uint16_t node)
{
	if (blocks_is_marked(&marker->blocks, start))
		return;
	blocks_mark(&marker->blocks, start);
	marker->marks++;
	add_work(marker, start, node, (start & -TILE_BYTES) == marker->tile_at_hand);
}

/* glibc links a free chunk by its header, which starts in the last word of the block before. Such
 * links linger in memory that is reused. */
static bool is_cursor(const struct marker *marker, uint64_t start, uint64_t pointer)
{
	return pointer - start > CURSOR_OFFSET_BYTES ||
	       (pointer != start && pointer % (2 * WORD) == 0 &&
		pointer + WORD == blocks_end(&marker->blocks, start));
}

static void reach(struct marker *marker, uint64_t start, uint64_t pointer, uint64_t place,
		  struct claimant *claimant)
{
	if (blocks_is_marked(&marker->blocks, start))
		return;
	uint16_t node = claimant->node;
	if (claimant->claim && !is_confirming(marker))
		node = claim(marker, claimant,
			     (struct node){place, pointer,
					   .block = {start, blocks_end(&marker->blocks, start)}});
	if (is_cursor(marker, start, pointer) && marker->cursors.count < CURSORS_CAPACITY)
		append(&marker->cursors, start, node);
	else
		mark(marker, start, node);
}

static void note_stray(struct marker *marker, uint64_t word, uint64_t place,
		       struct claimant *claimant)
{
	if (word % WORD || marker->strays.count == STRAYS_CAPACITY || is_confirming(marker) ||
	    is_constant(marker, word) || spans_find(&marker->fetcher.subject->layout.globals, word))
		return;
	append(&marker->strays, word, claim(marker, claimant, (struct node){.place = place}));
}

static void look_up(struct marker *marker, uint64_t word, uint64_t place, struct claimant *claimant)
{
	uint64_t address = word & UNTAGGED_MASK;
	uint64_t start = blocks_find(&marker->blocks, address);
	/* Without the second test, random bytes would often point into large blocks. */
	if (start && (address == word || address - start < LOW_TAG_LIMIT))
		reach(marker, start, address, place, claimant);
	else if (!start && address == word)
		note_stray(marker, word, place, claimant);
}

static void look_up_oldest(struct marker *marker)
{
	struct look_up oldest = marker->look_ups[marker->look_ups_done++ % PENDING_LOOK_UPS];
	look_up(marker, oldest.word, 0, &(struct claimant){.node = oldest.node});
}

/* A look-up mostly misses the processor's cache, so it waits in line while its bits are fetched. */
static inline void consider(struct marker *marker, uint64_t word, uint64_t place,
			    struct claimant *claimant)
{
	uint64_t address = word & UNTAGGED_MASK;
	const struct tile *tile =
		address < TILE_BYTES ? NULL : blocks_tile(&marker->blocks, address);
	if (!tile)
		return;
	if (claimant->claim || !tile->has_starts) {
		look_up(marker, word, place, claimant);
		return;
	}
	__builtin_prefetch(blocks_cell(tile, address));
	if (marker->look_ups_begun - marker->look_ups_done == PENDING_LOOK_UPS)
		look_up_oldest(marker);
	marker->look_ups[marker->look_ups_begun++ % PENDING_LOOK_UPS] =
		(struct look_up){word, claimant->node};
}

static inline void consider_exact(struct marker *marker, struct span range, uint64_t word)
{
	if (__builtin_expect(span_holds(range, word), 0) &&
	    blocks_find(&marker->blocks, word) == word)
		mark(marker, word, NO_NODE);
}

/* Packed structs hold pointers at any byte. */
static inline void consider_straddling(struct marker *marker, struct span range, uint64_t low,
				       uint64_t high)
{
	/* Two zero bytes in a row are the top of any such pointer. Most data has none. */
	uint64_t tops = high << 8 | low >> 56, pairs = (tops | tops >> 8) | 0xffULL << 56;
	if (!((pairs - BYTE_ONES) & ~pairs & BYTE_ONES << 7))
		return;
#pragma GCC unroll 8
	for (unsigned shift = 8; shift < 64; shift += 8)
		consider_exact(marker, range, low >> shift | high << (64 - shift));
}

static void scan_disguised(struct marker *marker, const uint64_t *words, struct span piece)
{
	const struct span range = marker->suspect_range;
	size_t count = (piece.end - piece.start) / WORD;
	consider_exact(marker, range, words[0] ^ piece.start >> SAFE_LINK_SHIFT);
	for (size_t i = 0; i < count; i++) {
		uint64_t word = words[i], next = i + 1 < count ? words[i + 1] : 0;
		if (!word)
			continue;
		if (span_holds(range, word & UNTAGGED_MASK))
			consider(marker, word, 0, &(struct claimant){0});
		consider_exact(marker, range, ~word);
		consider_exact(marker, range, -word);
		consider_straddling(marker, range, word, next);
	}
}

/* A bit for each word that lies near blocks, found without a branch that depends on the data. */
static inline uint64_t heap_addresses(const struct marker *marker, const uint64_t *words,
				      size_t count)
{
	uint64_t found = 0;
	struct tile *const *zones = marker->blocks.zones;
	while (count--) {
		uint64_t address = words[count] & UNTAGGED_MASK;
		found = 2 * found +
			((zones[address / ZONE_BYTES] != NULL) & (address >= TILE_BYTES));
	}
	return found;
}

/* `piece` is a part of something that goes on to `end`. */
static void scan_piece(struct marker *marker, const uint64_t *words, struct span piece,
		       uint64_t end, struct claimant *claimant)
{
	size_t count = (piece.end - piece.start) / WORD;
	if (!is_confirming(marker)) {
		for (size_t i = 0; i < count; i += MASK_WORDS)
			for (uint64_t left =
				     heap_addresses(marker, words + i, MIN(count - i, MASK_WORDS));
			     left; left &= left - 1) {
				size_t at = i + __builtin_ctzll(left);
				consider(marker, words[at], piece.start + at * WORD, claimant);
			}
		return;
	}
	scan_disguised(marker, words, piece);
	uint64_t last = words[count - 1];
	if (piece.end < end &&
	    (words = fetcher_words(&marker->fetcher, &(struct span){piece.end, end})))
		consider_straddling(marker, marker->suspect_range, last, *words);
}

void marker_scan(struct marker *marker, struct span span, struct claimant *claimant)
{
	span = (struct span){roundup(span.start, WORD), span.end & -WORD};
	while (span.start < span.end && !marker->fetcher.failure) {
		struct span piece = span;
		const uint64_t *words = fetcher_words(&marker->fetcher, &piece);
		if (words)
			scan_piece(marker, words, piece, span.end, claimant);
		span.start = piece.end;
		if (frontier_is_half_full(&marker->frontier))
			marker_flood(marker);
	}
}

void marker_scan_words(struct marker *marker, const uint64_t *words, size_t count,
		       struct claimant *claimant)
{
	EACH (word, words, count)
		consider(marker, *word, 0, claimant);
}

static inline void count_block(struct marker *marker, struct class_tally *tally, struct span block,
			       const uint64_t *words, uint16_t node)
{
	bool has_vtable = words && is_constant(marker, *words) && *words % WORD == 0;
	uint64_t bytes = block.end - block.start;
	class_tally_add(tally, &(struct block_class){has_vtable ? *words : 0, bytes, node,
						     .blocks = 1, .bytes = (int64_t)bytes});
}

void marker_count(struct marker *marker, struct class_tally *tally, struct span block)
{
	struct span first = {block.start, block.start + WORD};
	count_block(marker, tally, block, fetcher_words(&marker->fetcher, &first), NO_NODE);
}

static void credit(struct marker *marker, uint16_t node, struct span block, const uint64_t *words)
{
	int64_t bytes = (int64_t)(block.end - block.start);
	count_block(marker, &marker->kept, block, words, node);
	marker->tree.nodes[node].blocks++;
	marker->tree.nodes[node].bytes += bytes;
	marker->marked_bytes += bytes;
}

static uint16_t claim_member(struct claimant *claimant, struct tree *tree, struct node *found)
{
	found->kind = NODE_MEMBER;
	found->parent = claimant->node;
	found->place -= tree->nodes[claimant->node].pointer;
	return tree_child(tree, *found);
}

static struct claimant claimant_for(const struct marker *marker, uint64_t start, uint16_t index)
{
	const struct node *node = &marker->tree.nodes[index];
	bool may_branch = node->block.start == start && node->child_count < TREE_MAX_CHILDREN &&
			  (!node->crowded || node->block.end - start <= SHEET_BYTES);
	return (struct claimant){may_branch ? claim_member : NULL, index};
}

/* Scans a block from `address` on, as far as it is at hand. The rest is more work. */
static void scan_block(struct marker *marker, uint64_t address, uint16_t node)
{
	uint64_t start = blocks_find(&marker->blocks, address);
	struct span block = {start, start ? blocks_end(&marker->blocks, start) : 0};
	struct span piece = {address, block.end};
	if (piece.start >= piece.end)
		return;
	const uint64_t *words = fetcher_words(&marker->fetcher, &piece);
	if (address == start && !is_confirming(marker))
		credit(marker, node, block, words);
	/* A large array is scanned until its elements fill half the frontier, then waits for
	 * them. */
	if (piece.end < block.end)
		add_work(marker, piece.end, node, !frontier_is_half_full(&marker->frontier));
	struct claimant claimant = claimant_for(marker, start, node);
	if (words)
		scan_piece(marker, words, piece, block.end, &claimant);
}

static void drain_stack(struct marker *marker)
{
	while (marker->stack.count && !marker->fetcher.failure) {
		uint64_t item = marker->stack.items[--marker->stack.count];
		scan_block(marker, item & ADDRESS_MASK, item >> ADDRESS_BITS);
	}
}

/* Returns with nothing left to do but the frontier. */
static void settle(struct marker *marker)
{
	drain_stack(marker);
	while (marker->look_ups_done != marker->look_ups_begun) {
		look_up_oldest(marker);
		drain_stack(marker);
	}
}

static void scan_tile(struct marker *marker, uint64_t base, uint32_t list)
{
	struct batch batch;
	uint16_t sheets = 0, shared_sheets = 0;
	for (uint32_t i = list; i; i = marker->frontier.batches[i].next)
		EACH (entry, marker->frontier.batches[i].entries,
		      marker->frontier.batches[i].count) {
			shared_sheets |= sheets & 1U << entry->offset / SHEET_BYTES;
			sheets |= 1U << entry->offset / SHEET_BYTES;
		}
	/* A block that is alone in its sheet and has no neighbour is cheaper to read by itself. */
	fetcher_load(&marker->fetcher, base,
		     shared_sheets | (sheets & (sheets << 1 | sheets >> 1)));
	marker->tile_at_hand = base;
	while (list && !marker->fetcher.failure) {
		list = frontier_pop(&marker->frontier, list, &batch);
		EACH (entry, batch.entries, batch.count) {
			scan_block(marker, base + entry->offset, entry->node);
			drain_stack(marker);
		}
	}
	settle(marker);
	marker->tile_at_hand = 0;
}

static void drain_frontier(struct marker *marker)
{
	uint64_t base;
	settle(marker);
	for (uint32_t list; !marker->fetcher.failure &&
			    (list = frontier_take(&marker->frontier, &marker->blocks, &base));)
		scan_tile(marker, base, list);
}

void marker_flood(struct marker *marker)
{
	drain_frontier(marker);
	while (marker->cursors.count && !marker->fetcher.failure) {
		EACH (cursor, marker->cursors.items, marker->cursors.count)
			mark(marker, *cursor & ADDRESS_MASK, *cursor >> ADDRESS_BITS);
		marker->cursors.count = 0;
		drain_frontier(marker);
	}
}

static void follow_strays(struct marker *marker)
{
	EACH (stray, marker->strays.items, marker->strays.count) {
		uint64_t start = blocks_find(&marker->blocks, *stray & ADDRESS_MASK);
		if (start)
			mark(marker, start, *stray >> ADDRESS_BITS);
	}
	marker->strays.count = 0;
	marker_flood(marker);
}

void marker_catch_up(struct marker *marker)
{
	follow_strays(marker);
	/* One at a time and afresh, so that the head of a busy queue is still there when read. */
	for (size_t i = 1, count = marker->tree.count; i < count && !marker->fetcher.failure; i++) {
		struct span block = marker->tree.nodes[i].block;
		if (!block.start || blocks_find(&marker->blocks, block.start) != block.start ||
		    blocks_end(&marker->blocks, block.start) != block.end)
			continue;
		struct claimant claimant = claimant_for(marker, block.start, i);
		fetcher_forget(&marker->fetcher);
		marker_scan(marker, block, &claimant);
		marker_flood(marker);
	}
}
