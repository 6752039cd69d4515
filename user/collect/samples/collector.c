/* Looks at sampled blocks again, to see which have been freed or written to. */
#include "collect/collectors.h"

#include "base/clock.h"
#include "collect/census/census.h"

/* Each takes the target's mmap lock twice, for about a microsecond. */
#define RECHECKS_A_SECOND 1500
#define FEWEST_RECHECKS 16

struct sample_reading {
	struct visit {
		struct image_handle image;
		bool glibc;
		struct recheck *rechecks;
		size_t count;
	} visits[MAX_TRACES];
	size_t count;
};

static void *plan(const struct collection *collection)
{
	int64_t *planned_ns = collection->state, now = clock_monotonic_ns();
	int64_t elapsed_ns = MIN(now - *planned_ns, SECOND);
	*planned_ns = now;
	struct image *images[MAX_TRACES];
	size_t count = 0;
	for (struct tracked *process = collection->ledger->processes; process && count < MAX_TRACES;
	     process = process->hh.next)
		if (process->attention.attended && process->task &&
		    process->image->profile.samples.table &&
		    !cgroups_is_reclaiming(process->identity.cgroup))
			images[count++] = process->image;
	if (!count)
		return NULL;

	size_t most = MAX(RECHECKS_A_SECOND * elapsed_ns / SECOND / count, FEWEST_RECHECKS);
	struct sample_reading *reading = memory_new(1, sizeof(*reading));
	EACH (image, images, count) {
		struct recheck *rechecks = memory_new(most, sizeof(*rechecks));
		reading->visits[reading->count++] = (struct visit){
			ledger_handle(*image), code_uses_glibc(&(*image)->code), rechecks,
			samples_due(&(*image)->profile.samples, now, rechecks, most)};
	}
	return reading;
}

static void look(const struct visit *visit)
{
	struct pages pages;
	if (!visit->count || pages_open(&pages, visit->image.task))
		return;
	EACH (recheck, visit->rechecks, visit->count) {
		__u64 words[2];
		recheck->freed = visit->glibc &&
				 census_check_block(&pages, recheck->address, recheck->size) ==
					 CENSUS_BLOCK_FREED;
		if (!recheck->freed && !pages_read(&pages, recheck->address, words, sizeof(words)))
			recheck->mark = block_mark(words, recheck->size);
	}
	pages_close(&pages);
}

static void read_blocks(const struct collection *collection, void *context)
{
	(void)collection;
	struct sample_reading *reading = context;
	EACH (visit, reading->visits, reading->count)
		look(visit);
}

static void apply(const struct collection *collection, void *context)
{
	struct sample_reading *reading = context;
	EACH (visit, reading->visits, reading->count) {
		struct image *image = ledger_profiled_image(collection->ledger, visit->image.image);
		if (image && sources_live_task(collection->sources, visit->image))
			samples_apply(&image->profile.samples, clock_monotonic_ns(),
				      visit->rechecks, visit->count);
		free(visit->rechecks);
	}
	free(reading);
}

const struct collector samples_collector = {
	"samples",    .each_round = true,  .state_bytes = sizeof(int64_t),
	.plan = plan, .read = read_blocks, .apply = apply,
};
