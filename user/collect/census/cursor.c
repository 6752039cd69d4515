#include "collect/census/cursor.h"

/* Free chunks keep the headers of those that were merged into them, but no more than three in a
 * row agree with each other. */
#define PROOF_CHUNKS 5
/* Following this many chunks costs about as much as a search. */
#define MAX_HOPS 48
#define TRIAL_HOPS 4
/* After a larger chunk, the next header is fetched alone. */
#define DENSE_CHUNK_BYTES 4096
#define PROBE_BYTES (256 * 1024ULL)
/* Data can pose as headers that point far away. A search checks only so many. */
#define MAX_FAR_READS 64

static bool read_chunk(const struct cursor *cursor, uint64_t at, struct stretch *chunk)
{
	const struct segment *segment = &cursor->segment;
	uint64_t head = scanner_word(cursor->scanner, at + CHUNK_HEAD), size = chunk_size(head);
	if (!chunk_head_fits(head, segment->end - at - CHUNK_BLOCK) || size < CHUNK_MIN_BYTES)
		return false;
	uint64_t next = at + size, next_head = scanner_word(cursor->scanner, next + CHUNK_HEAD);
	/* The top chunk may have grown since the segment was measured. */
	if (!chunk_head_fits(next_head, segment->top_field ? UINT32_MAX + segment->end - next
							   : segment->end - next))
		return false;
	bool used = next_head & CHUNK_PREVIOUS_IN_USE;
	*chunk = (struct stretch){used ? STRETCH_USED : STRETCH_FREE, at, next};
	if (used)
		return (head & CHUNK_THREAD_ARENA) == segment->arena_flag;
	return head & CHUNK_PREVIOUS_IN_USE && scanner_word(cursor->scanner, next) == size;
}

static bool is_fence(const struct cursor *cursor, uint64_t at)
{
	return chunk_size(scanner_word(cursor->scanner, at + CHUNK_HEAD)) == CHUNK_FENCE_BYTES &&
	       scanner_word(cursor->scanner, at + CHUNK_FENCE_BYTES + CHUNK_HEAD) ==
		       CHUNK_LAST_FENCE_HEAD;
}

/* The start of the free chunk before the header at `at`: `at` itself if the chunk before is in
 * use, and 0 if the header's claim is false. */
static uint64_t free_before(const struct cursor *cursor, uint64_t at)
{
	if (scanner_word(cursor->scanner, at + CHUNK_HEAD) & CHUNK_PREVIOUS_IN_USE)
		return at;
	uint64_t size = scanner_word(cursor->scanner, at);
	if (size < CHUNK_MIN_BYTES || size % CHUNK_ALIGNMENT || size > at - cursor->segment.first)
		return 0;
	uint64_t head = scanner_word(cursor->scanner, at - size + CHUNK_HEAD);
	return chunk_size(head) == size && head & CHUNK_PREVIOUS_IN_USE ? at - size : 0;
}

bool cursor_is_header(struct cursor *cursor, uint64_t at)
{
	struct stretch chunk = {.end = at};
	for (int count = 0; count < PROOF_CHUNKS && chunk.end != cursor->segment.last; count++) {
		if (chunk.end > cursor->segment.last)
			return false;
		if (!read_chunk(cursor, chunk.end, &chunk))
			return count && is_fence(cursor, chunk.end) && free_before(cursor, at);
	}
	return free_before(cursor, at);
}

/* The first header in [from, to), or 0. The segment's last one counts if `to` reaches it. */
static uint64_t search(struct cursor *cursor, uint64_t from, uint64_t to)
{
	struct scanner *scanner = cursor->scanner;
	uint64_t last = cursor->segment.last;
	int far_reads = 0;
	to = MIN(to, last);
	for (uint64_t at = from; at < to && !scanner->failure; at += CHUNK_ALIGNMENT) {
		if (!scanner_holds(scanner, at + CHUNK_HEAD)) {
			/* Headers have been written, so none is in a page that is absent. */
			uint64_t resident = scanner_skip_absent(scanner, at);
			if (resident > at) {
				at = resident - CHUNK_ALIGNMENT;
				continue;
			}
			scanner_load(scanner, at, to + SCANNER_LINE_BYTES);
		}
		uint64_t head = scanner_word(scanner, at + CHUNK_HEAD);
		if (!chunk_head_fits(head, last - at) || chunk_size(head) < CHUNK_MIN_BYTES)
			continue;
		if (!scanner_holds(scanner, at + chunk_size(head)) && ++far_reads > MAX_FAR_READS)
			continue;
		if (cursor_is_header(cursor, at))
			return at;
	}
	return to == last ? last : 0;
}

/* Where the headerless stretch at `low` ends, given the header at `high`. */
static uint64_t bisect(struct cursor *cursor, uint64_t low, uint64_t high)
{
	while (high - low > 4 * PROBE_BYTES) {
		uint64_t middle = (low + (high - low) / 2) & -CHUNK_ALIGNMENT;
		uint64_t header = search(cursor, middle, middle + PROBE_BYTES);
		if (header)
			high = header;
		else
			low = middle + PROBE_BYTES;
	}
	uint64_t header = search(cursor, low, high);
	return header ? header : high;
}

static void give_verdict(struct cursor *cursor, uint64_t header)
{
	if (cursor->stretch.kind != STRETCH_PENDING)
		return;
	header = bisect(cursor, MIN(cursor->stretch.end, header), header);
	uint64_t start = free_before(cursor, header);
	cursor->verdict = (struct stretch){cursor->torn ? STRETCH_UNREADABLE : STRETCH_UNSIZED,
					   start ? start : header, header};
}

static void recover(struct cursor *cursor, uint64_t at, uint64_t from, uint64_t search_end)
{
	uint64_t header = search(cursor, from, search_end);
	cursor->torn |= scanner_is_swapped(cursor->scanner, at, header ? header : search_end);
	if (!header) {
		cursor->stretch = (struct stretch){STRETCH_PENDING, at, search_end};
		return;
	}
	give_verdict(cursor, header);
	uint64_t start = free_before(cursor, header);
	if (start && start <= at && start < header)
		cursor->stretch = (struct stretch){STRETCH_FREE, start, header};
	else
		cursor->stretch =
			(struct stretch){cursor->torn ? STRETCH_UNREADABLE : STRETCH_UNSIZED, at,
					 start ? start : header};
	cursor->torn = false;
}

/* The heap may have shrunk since it was measured; what it gave up counts as free. */
static bool has_reached_top(struct cursor *cursor, uint64_t at)
{
	if (!cursor->segment.top_field)
		return false;
	uint64_t top = scanner_word(cursor->scanner, cursor->segment.top_field);
	if (top < cursor->segment.first || top > at)
		return false;
	cursor->stretch = (struct stretch){STRETCH_FREE, top, cursor->segment.last};
	return true;
}

/* Follows sizes to the chunk that holds `at`, unless that would take too many. */
static bool hop(struct cursor *cursor, uint64_t at, uint64_t window_end)
{
	struct stretch chunk = cursor->stretch;
	uint64_t from = chunk.end;
	for (uint64_t hops = 0; chunk.end <= at; hops++) {
		if (hops >= TRIAL_HOPS && (chunk.end - from) * MAX_HOPS < hops * (at - from))
			return false;
		if (chunk.end == at && chunk.end - chunk.start < DENSE_CHUNK_BYTES &&
		    !scanner_holds(cursor->scanner, at + CHUNK_BLOCK))
			scanner_load(cursor->scanner, at, window_end + SCANNER_LINE_BYTES);
		if (!read_chunk(cursor, chunk.end, &chunk))
			return false;
	}
	cursor->stretch = chunk;
	return true;
}

void cursor_start(struct cursor *cursor, struct scanner *scanner, const struct segment *segment)
{
	*cursor = (struct cursor){.scanner = scanner,
				  .segment = *segment,
				  .stretch = {STRETCH_UNSIZED, segment->first, segment->first},
				  .verdict.kind = STRETCH_PENDING};
}

void cursor_move(struct cursor *cursor, uint64_t at, uint64_t window_end, uint64_t search_end)
{
	if (cursor->stretch.end > at)
		return;
	bool synchronised = cursor->stretch.kind != STRETCH_PENDING;
	if (synchronised && hop(cursor, at, window_end))
		return;
	uint64_t from = at;
	if (synchronised && cursor->stretch.end == at) {
		/* What is cached may be of two different moments. */
		scanner_forget(cursor->scanner);
		if (hop(cursor, at, window_end) || has_reached_top(cursor, at))
			return;
		/* A fence hides memory that the program took with sbrk: that counts as in use. */
		cursor->torn = !is_fence(cursor, at);
		from += CHUNK_ALIGNMENT;
	}
	recover(cursor, at, from, MIN(search_end, cursor->segment.last));
}

void cursor_finish(struct cursor *cursor)
{
	give_verdict(cursor, cursor->segment.last);
}
