#include "analysis/peak.h"

/* Such a trace knows every block, by the size that was asked for. */
static bool is_traced_whole(const struct image *image)
{
	return image->began_under_watch && image->profile.exact.epoch &&
	       !image->profile.was_sampled;
}

static int64_t traced_bytes(const struct image *image)
{
	int64_t bytes = 0;
	for (const struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next)
		bytes += callsite->kind == SITE_HEAP ? callsite->verdict.live.bytes : 0;
	return bytes;
}

int64_t peak_heap_now(const struct image *image)
{
	if (!is_traced_whole(image) && image->census.survey.taken_ns &&
	    !image->census.survey.unavailable)
		return MAX(image->census.survey.heap.in_use_bytes, traced_bytes(image));
	const struct tracked *process = image->process;
	const struct module *allocator = code_allocator(&image->code);
	bool awaits_census = allocator && allocator->summary.allocator == ALLOCATOR_GLIBC &&
			     !image->census.survey.taken_ns && !image->began_under_watch &&
			     !process->forked_ns && process->state == PROCESS_RUNNING;
	return process->tracing.was_traced && allocator && !awaits_census ? traced_bytes(image)
									  : UNKNOWN;
}

void peak_note(struct image *image, int64_t now_ns)
{
	int64_t now_bytes = peak_heap_now(image);
	if (now_bytes == UNKNOWN)
		return;
	/* BPF catches a peak that comes and goes between two looks. */
	const struct site_totals *highest = &image->profile.exact.highest;
	bool caught = highest->peak_ns > (uint64_t)image->sizes.peak_noted_ns;
	int64_t untraced = image->profile.exact.epoch && !image->profile.was_sampled
				   ? image->sizes.untraced_bytes
				   : 0;
	int64_t bytes = caught ? highest->peak_bytes + untraced : now_bytes;
	if (now_bytes > bytes) {
		bytes = now_bytes;
		caught = false;
	}
	image->sizes.peak_noted_ns = MAX(image->sizes.peak_noted_ns, (int64_t)highest->peak_ns);
	/* A census that is older than the trace would count freed blocks twice. */
	int64_t beside = now_bytes - traced_bytes(image);
	image->sizes.untraced_bytes =
		image->sizes.untraced_bytes ? MIN(image->sizes.untraced_bytes, beside) : beside;
	if (bytes <= image->sizes.peak_bytes)
		return;

	image->sizes.peak_bytes = bytes;
	image->sizes.peak_ns = caught ? (int64_t)highest->peak_ns : now_ns;
	for (struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next)
		if (callsite->kind == SITE_HEAP)
			callsite->peak = caught ? callsite->exact.at_peak : callsite->verdict.live;
}
