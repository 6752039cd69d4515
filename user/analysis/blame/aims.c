/* Evidence from watchpoints on one size, and the choice of that size. */
#include "analysis/blame/trial.h"

#include <math.h>

#include "analysis/survival.h"

/* A site that has not been seen may yet make this many calls: 5 are all missed under 1% of the
 * time. */
#define UNSEEN_CALLS 5
/* For how many intervals one size is watched before the next has a turn. */
#define AIM_TURN_INTERVALS 10
/* Counting calls settles nothing where this many are made for each block that stays. */
#define MOST_CALLS_PER_KEPT 4
/* Nor where more than this share of the intervals are floods, whose calls cannot be counted. */
#define MOST_FLOODS 0.1
/* This many calls give their rates to within 5%. More would only take the windows' budget. */
#define ENOUGH_CALLS 500

static size_t site_with_key(const struct heap_evidence *evidence, uint64_t key)
{
	size_t site = 0;
	while (site < evidence->site_count && evidence->sites[site]->key != key)
		site++;
	return site;
}

static double most_kept(const struct trial *trial, size_t site, size_t bin)
{
	const struct heap_evidence *evidence = trial->evidence;
	return site < evidence->site_count
		       ? survival_most_kept(&evidence->sites[site]->samples, trial->bins, bin,
					    evidence->growth.since_ns)
		       : 1;
}

static void claim_aimed(struct trial *trial, struct claims *claims, const struct aim *aim,
			size_t bin)
{
	double per_call = (double)aim->size_bytes * SECOND / (double)aim->open_ns;
	/* By chance, those who keep their blocks may have called less than the growth implies. */
	double implied = trial->bins->list[bin].growth.per_second / per_call;
	trial->unseen[bin] = per_call * (UNSEEN_CALLS + Z_90 * sqrt(implied));
	double unknown = (double)aim->calls;
	/* Only the size of the class is known. Its header, at least, was not asked for. */
	double asked =
		1 - (double)trial->bins->heap->classes->header_bytes / (double)aim->size_bytes;
	EACH (caller, aim->callers, aim->caller_count) {
		size_t site = site_with_key(trial->evidence, caller->site_key);
		double bytes = per_call * (double)caller->calls * most_kept(trial, site, bin);
		claims_add(claims, (struct claim){site, bin, bytes, .requested = bytes * asked});
		unknown -= (double)caller->calls;
	}
	claims_add(claims, (struct claim){trial->evidence->site_count, bin, per_call * unknown,
					  .requested = per_call * unknown});
}

/* How many blocks a growth of its size comes to in the time that it was watched. */
static double blocks_kept(const struct aim *aim, double bytes_per_second)
{
	return bytes_per_second / (double)aim->size_bytes * (double)aim->open_ns / SECOND;
}

static bool is_flooded(const struct aim *aim)
{
	return (double)aim->floods > MOST_FLOODS * (double)aim->intervals;
}

/* Ten or more of the calls that stay should have been seen. If fewer calls were seen than blocks
 * stayed, some are made where the probes do not reach. */
static bool saw_enough(const struct trial *trial, const struct aim *aim, size_t bin)
{
	double kept = blocks_kept(aim, trial->bins->list[bin].growth.per_second);
	return aim->latest_ns > trial->evidence->growth.since_ns && !is_flooded(aim) &&
	       kept >= 2 * UNSEEN_CALLS && (double)aim->calls * CENSUS_SLACK * CENSUS_SLACK >= kept;
}

void trial_weigh_aims(struct trial *trial)
{
	struct claims claims = {0};
	for (size_t bin = 0; bin < trial->bins->count; bin++) {
		const struct aim *aim =
			aims_find(trial->evidence->aims, trial->bins->list[bin].size_bytes);
		if (aim && saw_enough(trial, aim, bin))
			claim_aimed(trial, &claims, aim, bin);
	}
	memset(trial->is_accusable, true, trial->evidence->site_count);
	trial_settle(trial, &claims, AIMED);
}

static bool has_no_more_to_tell(const struct trial *trial, const struct aim *aim, size_t bin)
{
	double kept = blocks_kept(aim, trial->bins->list[bin].growth.high);
	return aim->latest_ns > trial->evidence->growth.since_ns &&
	       (is_flooded(aim) || aim->calls >= ENOUGH_CALLS ||
		(double)aim->calls > MOST_CALLS_PER_KEPT * (kept + UNSEEN_CALLS));
}

int64_t trial_choose_aim(const struct trial *trial)
{
	double whole = trial->evidence->growth.rate.per_second, best = 0;
	int64_t size_bytes = 0;
	for (size_t bin = 0; bin < trial->bins->count; bin++) {
		const struct aim *aim =
			aims_find(trial->evidence->aims, trial->bins->list[bin].size_bytes);
		int64_t turns = aim ? aim->intervals / AIM_TURN_INTERVALS : 0;
		double in_doubt =
			fmax(trial->left[bin],
			     fmin(trial->unseen[bin], trial->bins->list[bin].growth.per_second));
		double worth = in_doubt / (double)(1 + turns);
		if (trial->bins->list[bin].size_bytes && worth > best &&
		    !(aim && has_no_more_to_tell(trial, aim, bin)) &&
		    in_doubt >= 2 * CANDIDATE_SHARE * whole) {
			best = worth;
			size_bytes = trial->bins->list[bin].size_bytes;
		}
	}
	return size_bytes;
}
