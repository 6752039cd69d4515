#include "analysis/peak.h"

/* The accuracy that is promised of a peak. */
#define PEAK_TOLERANCE 1.05
/* A heap that is this close to its peak is still made up as the peak was. */
#define PLATEAU_TOLERANCE 1.02

bool peak_is_exact(const struct image *image)
{
	return image->began_under_watch && image->profile.exact.epoch &&
	       !image->profile.was_sampled;
}

static const struct heap_record *census_of(const struct image *image)
{
	const struct heap_record *heap = heaps_malloc(&image->heaps);
	return heap && !heap->unavailable && !peak_is_exact(image) ? heap : NULL;
}

bool peak_is_lower_bound(const struct image *image)
{
	return !peak_is_exact(image) &&
	       (!census_of(image) ||
		(double)image->process->record.peak_pages >
			PEAK_TOLERANCE * (double)image->sizes.peak.resident_pages);
}

static int64_t traced_bytes(const struct image *image, const struct verdicts *verdicts)
{
	int64_t bytes = 0;
	for (const struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next)
		if (callsite->kind == SITE_HEAP)
			bytes += verdicts_on(verdicts, callsite)->live.amount.bytes;
	return bytes;
}

int64_t peak_heap_now(const struct image *image, const struct verdicts *verdicts)
{
	const struct heap_record *heap = census_of(image);
	if (heap)
		return MAX(heap->totals.in_use_bytes, traced_bytes(image, verdicts));
	const struct tracked *process = image->process;
	bool awaits_census = !image->heaps.count && !image->began_under_watch &&
			     !process->forked_ns && process->state == PROCESS_RUNNING;
	return process->tracing.was_traced && code_allocator(&image->code) && !awaits_census
		       ? traced_bytes(image, verdicts)
		       : UNKNOWN;
}

struct heap_peak peak_of(const struct image *image, const struct verdicts *verdicts, int64_t now_ns,
			 enum peak_parts *parts)
{
	const struct profile *profile = &image->profile;
	struct heap_peak peak = image->sizes.peak;
	int64_t now_bytes = peak_heap_now(image, verdicts);
	*parts = PARTS_UNCHANGED;
	if (now_bytes == UNKNOWN)
		return peak;

	/* BPF catches a peak that comes and goes between two rounds. */
	const struct site_totals *highest = &profile->exact.highest;
	int64_t caught_bytes =
		highest->peak_bytes +
		(profile->exact.epoch && !profile->was_sampled ? peak.untraced_bytes : 0);
	bool caught = (int64_t)highest->peak_ns > peak.noted_ns && caught_bytes >= now_bytes;
	peak.noted_ns = MAX(peak.noted_ns, (int64_t)highest->peak_ns);
	/* A census that is older than the trace would count freed blocks twice. */
	int64_t explained = traced_bytes(image, verdicts), beside = now_bytes - explained;
	peak.untraced_bytes = peak.untraced_bytes ? MIN(peak.untraced_bytes, beside) : beside;

	int64_t bytes = caught ? caught_bytes : now_bytes;
	/* The samples of the last second before a peak count only once they have been looked at. */
	bool knows_more = profile->was_sampled && explained > peak.explained_bytes &&
			  (double)bytes * PLATEAU_TOLERANCE > (double)peak.divided_bytes;
	if (bytes > peak.divided_bytes || knows_more) {
		peak.divided_bytes = MAX(bytes, peak.divided_bytes);
		peak.explained_bytes = caught ? bytes : explained;
		*parts = caught ? PARTS_OF_EXACT_TRACE : PARTS_OF_VERDICTS;
	}
	if (bytes > peak.bytes) {
		peak.bytes = bytes;
		peak.time_ns = caught ? (int64_t)highest->peak_ns : now_ns;
	}
	const struct heap_record *heap = census_of(image);
	if (heap && heap->highest_bytes > peak.bytes) {
		peak.bytes = heap->highest_bytes;
		peak.time_ns = heap->highest_ns;
	}
	const struct process_record *record = &image->process->record;
	if (peak.bytes > image->sizes.peak.bytes)
		peak.resident_pages = record->anon_pages + record->file_pages + record->shmem_pages;
	return peak;
}
