#include "collect/census/anonymous.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "collect/census/cursor.h"

#define MAX_GUARD_BYTES (64 * 1024ULL)
#define MAX_ABSENT_BYTES (256ULL << 20)
#define MIN_STACK_BYTES (16 * 1024ULL)

struct range {
	uint64_t start, end;
	bool guarded; /* it starts a region, just above a guard page */
};

struct survey {
	struct arenas *arenas;
	struct scanner *scanner;
	struct tally *sizes;
	struct anonymous found;
	struct range *ranges; /* not explained yet */
	size_t range_count;
};

static bool is_anonymous(const struct region *region)
{
	return !region->inode && !region->shared &&
	       (!*region->name || text_starts_with(region->name, "[anon:"));
}

static bool is_guarded(const struct maps *maps, const struct region *region)
{
	const struct region *below = region - 1;
	return region > maps->regions && below->end == region->start && is_anonymous(below) &&
	       !below->readable && below->end - below->start <= MAX_GUARD_BYTES;
}

static void add_range(struct survey *survey, struct range range)
{
	if (range.start < range.end)
		*APPEND(survey->ranges, survey->range_count) = range;
}

static int by_address(const void *a, const void *b)
{
	const struct segment *first = a, *second = b;
	return (first->first > second->first) - (first->first < second->first);
}

static void list_ranges(struct survey *survey)
{
	const struct maps *maps = survey->scanner->maps;
	const struct arenas *arenas = survey->arenas;
	size_t next = 0;
	if (arenas->segment_count)
		qsort(arenas->segments, arenas->segment_count, sizeof(struct segment), by_address);
	EACH (region, maps->regions, maps->count) {
		if (!is_anonymous(region) || !region->writable)
			continue;
		struct range range = {region->start, region->end, is_guarded(maps, region)};
		for (; next < arenas->segment_count && arenas->segments[next].first < region->end;
		     next++) {
			const struct segment *segment = &arenas->segments[next];
			uint64_t page_bytes = survey->scanner->page_bytes;
			if (segment->end <= range.start)
				continue;
			add_range(survey, (struct range){range.start, segment->first & -page_bytes,
							 range.guarded});
			range = (struct range){roundup(segment->end, page_bytes), region->end,
					       false};
		}
		add_range(survey, range);
	}
}

static uint64_t mmapped_missing(const struct survey *survey)
{
	/* In 2.43 the total gains a few bytes with each realloc. */
	return (survey->arenas->mmapped_bytes - survey->found.mmapped_bytes) &
	       -survey->scanner->page_bytes;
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
	survey->found.mmapped_chunks++;
	survey->found.mmapped_bytes += size;
	survey->found.mmapped_resident_bytes +=
		(double)scanner_estimate_resident(scanner, at, at + size);
	tally_add(survey->sizes, size, 1, (double)size);
	return size;
}

/* The next resident page, or `end` if the range looks like a vast reservation. */
static uint64_t next_page(struct scanner *scanner, uint64_t at, uint64_t end)
{
	uint64_t limit = MIN(end, at + MAX_ABSENT_BYTES);
	at += scanner->page_bytes;
	for (uint64_t resident; at < limit; at = resident)
		if ((resident = scanner_skip_absent(scanner, at)) == at)
			return at;
	return end;
}

/* Looks at the start of each range, or at every page of it. */
static void find_mmapped(struct survey *survey, bool every_page, int64_t deadline_ns)
{
	for (size_t i = 0, count = survey->range_count; i < count; i++) {
		struct range range = survey->ranges[i];
		uint64_t at = range.start;
		while (at < range.end && mmapped_missing(survey) &&
		       !scanner_is_past(survey->scanner, deadline_ns)) {
			uint64_t size = take_mmapped(survey, at, range.end);
			if (size) {
				add_range(survey, (struct range){range.start, at, range.guarded});
				at += size;
				range = (struct range){at, range.end, false};
			} else {
				at = every_page ? next_page(survey->scanner, at, range.end)
						: range.end;
			}
		}
		survey->ranges[i] = range;
	}
}

static int by_length(const void *a, const void *b)
{
	const struct range *first = a, *second = b;
	uint64_t lengths[] = {first->end - first->start, second->end - second->start};
	return (lengths[0] > lengths[1]) - (lengths[0] < lengths[1]);
}

/* The first page at which a part of the main heap starts, or `segment.last`. */
static uint64_t find_heap_start(struct survey *survey, struct segment segment, int64_t deadline_ns)
{
	struct scanner *scanner = survey->scanner;
	struct cursor cursor;
	for (; segment.first < segment.last && !scanner_is_past(scanner, deadline_ns);
	     segment.first = next_page(scanner, segment.first, segment.last)) {
		cursor_start(&cursor, scanner, &segment);
		if (!scanner_word(scanner, segment.first) &&
		    cursor_is_header(&cursor, segment.first))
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

/* What lies between two parts in one range is walked too, and found to hold no chunk. */
static void find_scattered(struct survey *survey, int64_t deadline_ns)
{
	struct arenas *arenas = survey->arenas;
	struct segment top = arenas->scattered_top;
	top.first = top.last;
	for (size_t i = 0; i < survey->range_count; i++) {
		struct range range = survey->ranges[i];
		if (top.last < range.start || top.last >= range.end)
			continue;
		top.first = range.start;
		top.first = find_heap_start(survey, top, deadline_ns);
		survey->ranges[i].end = top.first;
		add_range(survey, (struct range){top.end, range.end, false});
		break;
	}
	*APPEND(arenas->segments, arenas->segment_count) = top;

	/* Backwards: the likeliest range, the one above the top chunk, was added last. */
	for (size_t i = survey->range_count; i--;) {
		struct range *range = &survey->ranges[i];
		struct segment part = {.first = range->start,
				       .last = range->end - CHUNK_MIN_BYTES,
				       .end = range->end};
		part.first = find_heap_start(survey, part, deadline_ns);
		if (part.first == part.last)
			continue;
		part.end = find_heap_end(survey->scanner, part.first, range->end, deadline_ns);
		arenas_add_fenced(arenas, survey->scanner, part);
		range->end = part.first;
	}
}

static double resident_in(struct survey *survey, uint64_t start, uint64_t end)
{
	const struct region *region = maps_find(survey->scanner->maps, start);
	if (region && region->start == start && region->end == end && region->resident_bytes)
		return (double)region->resident_bytes;
	return (double)scanner_estimate_resident(survey->scanner, start, end);
}

/* A thread's stack lies just above its guard page; from glibc 2.42, that can be in its mapping. */
static void find_stacks(struct survey *survey, bool threaded)
{
	struct scanner *scanner = survey->scanner;
	int64_t deadline_ns = scanner_deadline(scanner, 4);
	double seen = 0, measured = 0, bytes = 0;
	EACH (range, survey->ranges, threaded ? survey->range_count : 0) {
		if (range->end < range->start + MIN_STACK_BYTES)
			continue;
		if (!range->guarded && (scanner_is_past(scanner, deadline_ns) ||
					!scanner_is_guard(scanner, range->start)))
			continue;
		seen++;
		if (scanner_is_past(scanner, deadline_ns))
			continue;
		measured++;
		bytes += resident_in(survey, range->start, range->end);
	}
	survey->found.stack_resident_bytes = measured ? bytes * seen / measured : 0;
	EACH (region, scanner->maps->regions, scanner->maps->count)
		if (strcmp(region->name, "[stack]") == 0)
			survey->found.stack_resident_bytes +=
				resident_in(survey, region->start, region->end);
}

struct anonymous anonymous_survey(struct arenas *arenas, struct scanner *scanner, bool threaded,
				  struct tally *sizes)
{
	struct survey survey = {.arenas = arenas, .scanner = scanner, .sizes = sizes};
	int64_t deadline_ns =
		scanner_deadline(scanner, arenas->mmapped_bytes > arenas->system_bytes ? 2 : 4);
	list_ranges(&survey);
	find_mmapped(&survey, false, deadline_ns);
	if (mmapped_missing(&survey) && survey.range_count) {
		qsort(survey.ranges, survey.range_count, sizeof(*survey.ranges), by_length);
		find_mmapped(&survey, true, deadline_ns);
	}
	if (arenas->scattered_bytes)
		find_scattered(&survey, scanner_deadline(scanner, 4));
	find_stacks(&survey, threaded);
	free(survey.ranges);
	return survey.found;
}
