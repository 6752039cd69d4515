/* Evidence from the blocks that windows happened to see. */
#include "analysis/blame/trial.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/survival.h"

/* Odds of this many times the number of sites leave a 1% chance that any is ever accused
 * wrongly. */
#define ODDS_PER_SITE 100
/* Samples this recent count even if the growth has changed its pace since. */
#define RECENT_NS (45 * SECOND)

/* No site keeps many more blocks than windows saw allocated and not freed. This clears churn whose
 * frees are all missed, and whose blocks all look alike. */
static bool outruns_frees(const struct heap_evidence *evidence, const struct survival *survival)
{
	double surplus = (double)MAX(evidence->allocations - evidence->frees, 0);
	return survival->blocks * survival->true_share >
	       2 * surplus + 4 * sqrt((double)evidence->allocations);
}

static void claim_survivors(const struct trial *trial, struct claims *claims, size_t site,
			    const struct survival *survival, int64_t since_ns)
{
	const struct site_samples *samples = &trial->evidence->sites[site]->samples;
	double seconds = (double)(trial->evidence->last_sample_ns - since_ns) / SECOND;
	EACH (each, samples->list, samples->thinned) {
		const struct sample *sample = *each;
		if (sample->kind != SAMPLE_CONTROL && sample->allocated_ns >= since_ns &&
		    survival_holds(sample, survival->standard))
			trial_claim(trial, claims, site, sample->size,
				    (double)MAX(sample->size, 1) * sample->weight *
					    survival->true_share / seconds,
				    survival->count * sample->weight / survival->blocks);
	}
}

/* Blocks that are as they were filled come first. A leak that takes over freed addresses leaves
 * their old samples at rest too, so those get only what is left. */
void trial_weigh_samples(struct trial *trial)
{
	const struct heap_evidence *evidence = trial->evidence;
	int64_t since_ns = MAX(MIN(evidence->growth.since_ns, evidence->last_sample_ns - RECENT_NS),
			       evidence->first_sample_ns);
	size_t count = evidence->last_sample_ns > since_ns ? evidence->site_count : 0;
	struct survival(*survivals)[STANDARD_COUNT] = memory_new(count, sizeof(*survivals));
	double tested = 0;
	for (size_t site = 0; site < count; site++) {
		for (enum standard standard = 0; standard < STANDARD_COUNT; standard++)
			survivals[site][standard] =
				survival_of(&evidence->sites[site]->samples, trial->bins, since_ns,
					    evidence->last_sample_ns, standard);
		tested += survivals[site][AT_REST].count >= 1;
	}
	for (enum standard pass = 0; pass < STANDARD_COUNT; pass++) {
		struct claims claims = {0};
		for (size_t site = 0; site < count; site++) {
			const struct survival *survival = &survivals[site][pass];
			bool is_clear = survival->odds >= ODDS_PER_SITE * fmax(tested, 1);
			trial->is_accusable[site] = is_clear && survival->is_lasting;
			if (survival->odds > 1 && (survival->is_lasting || !is_clear) &&
			    !outruns_frees(evidence, survival) &&
			    trial->blame.sites[site].standing != STANDING_SUSPECT)
				claim_survivors(trial, &claims, site, survival, since_ns);
		}
		claims_fill_gaps(&claims, trial->bins, trial->left);
		trial_settle(trial, &claims, SAMPLED);
	}
	free(survivals);
}
