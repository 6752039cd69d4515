#include "analysis/blame.h"

#include <stdlib.h>

#include "analysis/blame/trial.h"

struct blame blame_heap(const struct heap_evidence *evidence)
{
	size_t count = evidence->site_count;
	struct trial trial = {evidence, &evidence->bins,
			      .blame.sites = memory_new(count, sizeof(*trial.blame.sites))};
	if (!evidence->growth.growing)
		return trial.blame;
	trial.left = memory_new(trial.bins->count, sizeof(*trial.left));
	trial.unseen = memory_new(trial.bins->count, sizeof(*trial.unseen));
	trial.awards = memory_new(count + 1, sizeof(*trial.awards));
	trial.is_accusable = memory_new(count, sizeof(*trial.is_accusable));
	for (size_t bin = 0; bin < trial.bins->count; bin++)
		trial.left[bin] = trial.bins->list[bin].growth.per_second;

	trial_weigh_counts(&trial);
	trial_weigh_aims(&trial);
	trial_weigh_samples(&trial);
	trial.blame.aim_size_bytes = evidence->is_exact ? 0 : trial_choose_aim(&trial);
	free(trial.left);
	free(trial.unseen);
	free(trial.awards);
	free(trial.is_accusable);
	return trial.blame;
}
