#include "collect/census/census.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/census/ranking.h"

/* The kernel walks page tables for smaps with the target's mmap lock held. These limits keep
 * that near 2 ms. */
#define SMAPS_MAX_RESIDENT_BYTES (256 * MIB)
#define SMAPS_MAX_PAGE_TABLE_BYTES (4 * MIB)

struct census {
	struct census_result result;
	struct roots roots;
	bool taken;
	struct ranking ranking;
};

struct status {
	int64_t anon_bytes, file_bytes, shmem_bytes, page_table_bytes, threads;
};

struct census *census_new(void)
{
	return memory_new(1, sizeof(struct census));
}

static void free_result(struct census_result *result)
{
	free(result->sizes);
	free(result->vtables);
	maps_free(&result->maps);
}

void census_free(struct census *census)
{
	if (census)
		free_result(&census->result);
	free(census);
}

const struct census_result *census_result(const struct census *census)
{
	return census->taken ? &census->result : NULL;
}

static int read_status(struct status *status, pid_t task)
{
	char text[16 * KIB];
	ssize_t length = file_read(text, sizeof(text), "/proc/%d/status", task);
	if (length < 0)
		return (int)length;
	const struct {
		const char *key;
		int64_t *value, unit;
	} fields[] = {{"RssAnon:", &status->anon_bytes, KIB},
		      {"RssFile:", &status->file_bytes, KIB},
		      {"RssShmem:", &status->shmem_bytes, KIB},
		      {"VmPTE:", &status->page_table_bytes, KIB},
		      {"Threads:", &status->threads, 1}};
	EACH (field, fields, COUNT_OF(fields)) {
		int64_t value = file_field(text, field->key);
		if (value == UNKNOWN)
			return -ESRCH;
		*field->value = value * field->unit;
	}
	return 0;
}

/* Takes up to `wanted` bytes out of `*left`. */
static int64_t take(int64_t *left, double wanted)
{
	int64_t bytes = llround(MIN(wanted, (double)*left));
	*left -= bytes;
	return bytes;
}

static struct resident_breakdown break_down(const struct status *status, const struct maps *maps,
					    const struct glibc_reading *heap)
{
	struct resident_breakdown parts = {UNKNOWN, UNKNOWN, UNKNOWN,
					   .files_bytes = status->file_bytes,
					   .shared_bytes = status->shmem_bytes};
	int64_t left = status->anon_bytes;
	EACH (region, maps->regions, maps->count)
		if (region->inode) /* pages of a file that the process has written to */
			parts.files_bytes += take(&left, (double)region->anon_bytes);
	parts.stacks_bytes = take(&left, heap->stack_resident_bytes);
	if (heap->unavailable) {
		parts.other_bytes = left;
		return parts;
	}
	double heap_bytes = heap->resident_in_use_bytes + heap->resident_free_bytes;
	double scale = heap_bytes > (double)left ? (double)left / heap_bytes : 1;
	parts.heap_in_use_bytes = take(&left, scale * heap->resident_in_use_bytes);
	parts.heap_free_bytes = take(&left, scale * heap->resident_free_bytes);
	parts.mappings_bytes = left;
	return parts;
}

static void keep_heap(struct census *census, struct census_result *result,
		      struct glibc_reading *heap)
{
	result->unavailable = heap->unavailable;
	if (heap->unavailable) {
		result->in_use_bytes = result->free_bytes = result->error_bytes = UNKNOWN;
		return;
	}
	result->in_use_bytes = llround(heap->in_use_bytes);
	result->free_bytes = llround(heap->free_bytes);
	result->error_bytes = llround(heap->error_bytes);
	result->estimated = heap->estimated;
	ranking_fill(&census->ranking, result, &census->result, heap);
}

static int read_layout(struct census_result *result, struct status *status, struct scanner *scanner)
{
	int failure = read_status(status, scanner->request->task);
	if (failure)
		return failure;
	result->smaps_skipped = status->anon_bytes + status->file_bytes + status->shmem_bytes >
					SMAPS_MAX_RESIDENT_BYTES ||
				status->page_table_bytes > SMAPS_MAX_PAGE_TABLE_BYTES;
	int64_t began_ns = clock_monotonic_ns();
	failure = maps_read(&result->maps, scanner->request->task, !result->smaps_skipped);
	scanner_note_lock(scanner, began_ns);
	result->taken_ns = clock_monotonic_ns();

	EACH (region, result->maps.regions, result->maps.count)
		result->proportional_bytes += region->proportional_bytes;
	if (result->smaps_skipped)
		result->proportional_bytes = UNKNOWN;
	return failure;
}

static int read_process(struct census *census, struct census_result *result,
			struct scanner *scanner)
{
	struct status status;
	int failure = read_layout(result, &status, scanner);
	if (failure)
		return failure;
	struct glibc_reading heap;
	heap_read(&heap, &census->roots, scanner, status.threads > 1);
	if (heap.unavailable && census->taken && !census->result.unavailable) {
		/* Most likely it shrank as it was read. */
		heap_reading_free(&heap);
		scanner_forget(scanner);
		heap_read(&heap, &census->roots, scanner, status.threads > 1);
	}
	/* Reads fail quietly once the process has ended or called exec. */
	struct page_group group;
	failure = scanner->failure ? scanner->failure : pages_group(scanner->pages, 0, &group);
	if (!failure) {
		result->breakdown = break_down(&status, &result->maps, &heap);
		result->locked_ns = scanner->locked_ns;
		keep_heap(census, result, &heap);
	}
	heap_reading_free(&heap);
	return failure;
}

int census_take(struct census *census, const struct census_request *request)
{
	struct pages pages;
	int failure = pages_open(&pages, request->task);
	if (failure)
		return failure;
	struct census_result result = {0};
	struct scanner *scanner = scanner_new(&pages, &result.maps, request);
	failure = read_process(census, &result, scanner);
	free(scanner);
	pages_close(&pages);
	if (failure) {
		free_result(&result);
		return failure;
	}
	if (!request->keep_maps)
		maps_free(&result.maps);
	free_result(&census->result);
	census->result = result;
	census->taken = true;
	return 0;
}
