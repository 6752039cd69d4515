#include "collect/heaps/glibc/anonymous.h"

#include <stdlib.h>

#include "collect/heaps/gaps.h"
#include "collect/heaps/glibc/reader.h"

/* After so much memory that was never touched, the rest is taken to be a reservation. */
#define MAX_ABSENT_BYTES (256ULL << 20)

struct survey {
	struct arenas *arenas;
	struct scanner *scanner;
	struct mmapped found;
	struct gaps unexplained;
};

static struct gaps list_gaps(const struct arenas *arenas, const struct scanner *scanner)
{
	struct extent *extents = memory_new(arenas->segment_count + 1, sizeof(*extents));
	EACH (segment, arenas->segments, arenas->segment_count)
		extents[segment - arenas->segments] = (struct extent){segment->first, segment->end};
	struct gaps gaps = gaps_list(scanner, extents, arenas->segment_count);
	free(extents);
	return gaps;
}

bool anonymous_found_all(const struct mmapped *found, const struct arenas *arenas,
			 const struct scanner *scanner)
{
	return arenas->mmapped_bytes - found->bytes < scanner->page_bytes;
}

static uint64_t mmapped_missing(const struct survey *survey)
{
	/* In 2.43 the total gains a few bytes with each realloc. */
	return (survey->arenas->mmapped_bytes - survey->found.bytes) & -survey->scanner->page_bytes;
}

/* Counts the chunk that starts at `at`, if one does, and returns its size. An aligned block has
 * a second header further in, but the first one stays. */
static uint64_t take_mmapped(struct survey *survey, uint64_t at, uint64_t end)
{
	struct scanner *scanner = survey->scanner;
	scanner_load(scanner, at, at + CHUNK_BLOCK);
	uint64_t head = scanner_word(scanner, at + CHUNK_HEAD);
	/* From 2.43 the size leaves out one header, and the first word may hold a flag. */
	uint64_t size = roundup(chunk_size(head), scanner->page_bytes),
		 spare = size - chunk_size(head);
	if ((head & 7) != CHUNK_MMAPPED || scanner_word(scanner, at) > 1 || !size ||
	    (spare && spare != CHUNK_BLOCK) || size > MIN(end - at, mmapped_missing(survey)))
		return 0;
	*APPEND(survey->found.chunks, survey->found.count) = (struct extent){at, at + size};
	survey->found.bytes += size;
	return size;
}

/* The next resident page, or `end` if the gap looks like a vast reservation. */
static uint64_t next_page(struct scanner *scanner, uint64_t at, uint64_t end)
{
	uint64_t limit = MIN(end, at + MAX_ABSENT_BYTES);
	at += scanner->page_bytes;
	for (uint64_t resident; at < limit; at = resident)
		if ((resident = scanner_skip_absent(scanner, at)) == at)
			return at;
	return end;
}

/* Looks at the start of each gap, or at every page of it. */
static void find_mmapped(struct survey *survey, bool every_page, int64_t deadline_ns)
{
	for (size_t i = 0, count = survey->unexplained.count; i < count; i++) {
		struct gap gap = survey->unexplained.gaps[i];
		uint64_t at = gap.start;
		while (at < gap.end && mmapped_missing(survey) &&
		       !scanner_is_past(survey->scanner, deadline_ns)) {
			uint64_t size = take_mmapped(survey, at, gap.end);
			if (size) {
				gaps_add(&survey->unexplained,
					 (struct gap){gap.start, at, gap.guarded});
				at += size;
				gap = (struct gap){at, gap.end, false};
			} else {
				at = every_page ? next_page(survey->scanner, at, gap.end) : gap.end;
			}
		}
		survey->unexplained.gaps[i] = gap;
	}
}

static int by_length(const void *a, const void *b)
{
	const struct gap *first = a, *second = b;
	uint64_t lengths[] = {first->end - first->start, second->end - second->start};
	return (lengths[0] > lengths[1]) - (lengths[0] < lengths[1]);
}

/* The first page at which a part of the main heap starts, or `segment.last`. */
static uint64_t find_heap_start(struct survey *survey, struct segment segment, int64_t deadline_ns)
{
	struct scanner *scanner = survey->scanner;
	struct chunk_reader reader;
	for (; segment.first < segment.last && !scanner_is_past(scanner, deadline_ns);
	     segment.first = next_page(scanner, segment.first, segment.last)) {
		chunk_reader_start(&reader, scanner, &segment);
		if (!scanner_word(scanner, segment.first) &&
		    chunk_reader_is_header(&reader, segment.first))
			return segment.first;
	}
	return segment.last;
}

/* The end of the last page above `start` that ends with a fence, or `end`. */
static uint64_t find_heap_end(struct scanner *scanner, uint64_t start, uint64_t end,
			      int64_t deadline_ns)
{
	for (uint64_t at = end; at > start && !scanner_is_past(scanner, deadline_ns);
	     at -= scanner->page_bytes)
		if (scanner_word(scanner, at - CHUNK_HEAD) == CHUNK_LAST_FENCE_HEAD)
			return at;
	return end;
}

/* What lies between two parts in one gap is walked too, and found to hold no chunk. */
static void find_scattered(struct survey *survey, int64_t deadline_ns)
{
	struct arenas *arenas = survey->arenas;
	struct segment top = arenas->scattered_top;
	top.first = top.last;
	for (size_t i = 0; i < survey->unexplained.count; i++) {
		struct gap gap = survey->unexplained.gaps[i];
		if (top.last < gap.start || top.last >= gap.end)
			continue;
		top.first = gap.start;
		top.first = find_heap_start(survey, top, deadline_ns);
		survey->unexplained.gaps[i].end = top.first;
		gaps_add(&survey->unexplained, (struct gap){top.end, gap.end, false});
		break;
	}
	*APPEND(arenas->segments, arenas->segment_count) = top;

	/* Backwards: the likeliest gap, the one above the top chunk, was added last. */
	for (size_t i = survey->unexplained.count; i--;) {
		struct gap *gap = &survey->unexplained.gaps[i];
		struct segment part = {
			.first = gap->start, .last = gap->end - CHUNK_MIN_BYTES, .end = gap->end};
		part.first = find_heap_start(survey, part, deadline_ns);
		if (part.first == part.last)
			continue;
		part.end = find_heap_end(survey->scanner, part.first, gap->end, deadline_ns);
		arenas_add_fenced(arenas, survey->scanner, part);
		gap->end = part.first;
	}
}

struct mmapped anonymous_survey(struct arenas *arenas, struct scanner *scanner)
{
	if (!arenas->mmapped_bytes && !arenas->scattered_bytes)
		return (struct mmapped){0};
	int64_t deadline_ns =
		scanner_deadline(scanner, arenas->mmapped_bytes > arenas->system_bytes ? 2 : 4);
	struct survey survey = {arenas, scanner, .unexplained = list_gaps(arenas, scanner)};
	find_mmapped(&survey, false, deadline_ns);
	if (mmapped_missing(&survey) && survey.unexplained.count) {
		qsort(survey.unexplained.gaps, survey.unexplained.count, sizeof(struct gap),
		      by_length);
		find_mmapped(&survey, true, deadline_ns);
	}
	if (arenas->scattered_bytes)
		find_scattered(&survey, scanner_deadline(scanner, 4));
	free(survey.unexplained.gaps);
	return survey.found;
}
