#include "observer/judge.h"

#include <unistd.h>

#include "analysis/leaks.h"
#include "analysis/peak.h"

#define DETAILED_TIMELINE_POINTS 1024
#define TIMELINE_POINTS 128

static void note_sizes(struct tracked *process, int64_t now)
{
	const struct process_record *record = &process->record;
	struct image *image = process->image;
	int64_t page = getpagesize();
	trend_note(&image->sizes.private_bytes, now,
		   (int64_t)(record->anon_pages + record->shmem_pages + record->swap_pages) * page);
	trend_note(&image->sizes.mapped_bytes, now, (int64_t)record->mapped_pages * page);
	bool surveyed = image->census.survey.taken_ns && !image->census.survey.unavailable;
	if (surveyed)
		trend_note(&image->sizes.heap_bytes, now, image->census.survey.heap.in_use_bytes);
	if (!image->profile.is_on)
		return;
	trend_note(&image->sizes.unmatched_frees, now, (int64_t)record->counts.unmatched_frees);
	if (image->sizes.first_private_bytes == UNKNOWN)
		image->sizes.first_private_bytes =
			image->began_under_watch ? 0 : image->sizes.private_bytes.value;
	/* The first census comes a little after the first stacks. */
	if (image->sizes.first_heap_bytes == UNKNOWN && surveyed)
		image->sizes.first_heap_bytes =
			image->began_under_watch ? 0 : image->census.survey.heap.in_use_bytes;
}

static void note_timeline(struct tracked *process, int64_t unix_ms)
{
	const struct process_record *record = &process->record;
	int64_t page = getpagesize();
	int64_t resident = (int64_t)(record->anon_pages + record->file_pages + record->shmem_pages);
	const struct timeline_point point = {
		unix_ms, record->has_memory ? resident * page : UNKNOWN,
		record->has_memory ? (int64_t)record->mapped_pages * page : UNKNOWN,
		peak_heap_now(process->image)};
	timeline_add(&process->image->sizes.timeline, point,
		     process->image->profile.is_on ? DETAILED_TIMELINE_POINTS : TIMELINE_POINTS);
}

void judge_process(struct observer *observer, struct tracked *process, int64_t now, int64_t unix_ms)
{
	struct image *image = process->image;
	bool running = process->state == PROCESS_RUNNING;
	if (running)
		note_sizes(process, now);
	bool traced = image->profile.is_on &&
		      (process->attention.attended || observer->ledger.profile_everything);
	if (traced)
		samples_thin(&image->profile.samples, image->profile.callsites.table);
	leaks_judge(image, traced, now);
	/* A peak is noted once, so it waits until all of its stacks are known. */
	if (!image->profile.exact.is_partial)
		peak_note(image, now);
	note_timeline(process,
		      running ? unix_ms : unix_ms - (now - process->ended_ns) / MILLISECOND);
}
