#include "analysis/blame.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/claims.h"
#include "analysis/survival.h"

/* Odds of this many times the number of sites leave a 1% chance that any is ever accused wrongly.
 */
#define ODDS_PER_SITE 100
/* A suspect's lower bound must be this share of its estimate, and of the heap's growth. */
#define SURE_OF_ESTIMATE 0.3
#define SURE_OF_GROWTH 0.02
#define CANDIDATE_SHARE 0.1
/* Counts and the census are read at different moments, so they may differ by this much. */
#define CENSUS_SLACK 1.25
/* A site that has not been seen may yet make this many calls: 5 are all missed under 1% of the
 * time. */
#define UNSEEN_CALLS 5
/* One site may be only a part of the smallest growth that matters. */
#define SITES_PER_CAUSE 8
/* How long one size is watched before the next has a turn. */
#define AIM_TURN_NS (10 * SECOND)
/* Counting calls settles nothing where this many are made for each block that stays. */
#define MOST_CALLS_PER_KEPT 4
/* Nor where more than this share of the intervals are floods, whose calls cannot be counted. */
#define MOST_FLOODS 0.1
/* Samples this recent count even if the growth has changed its pace since. */
#define RECENT_NS (45 * SECOND)
#define Z_90 1.645

enum source {
	COUNTED, /* what an exact trace has gained, and blocks that have a mapping to themselves */
	AIMED,	 /* all the calls for a size, but for the share that samples show to be freed */
	SAMPLED,
};

/* A sum of the half-widths of several bins' intervals. */
struct margin {
	double sum, squares;
};

/* What a site has been given, per second. */
struct award {
	double bytes, requested;
	double sure; /* what it has even if every other site keeps all that it may */
	struct margin below, above;
	double variance; /* from the luck of its samples */
};

struct trial {
	const struct heap_evidence *evidence;
	const struct size_bins *bins;
	struct blame blame;
	double *left; /* of each bin's growth, what no suspect has yet */
	/* For each site, in the pass under way. */
	struct award *awards;
	bool *is_accusable;
};

static void add_margin(struct margin *margin, double width)
{
	margin->sum += width;
	margin->squares += width * width;
}

/* The bins' errors partly cancel, but not below that of the whole heap's growth. */
static double width_of(struct margin margin, double of_heap)
{
	return fmax(sqrt(margin.squares), fmin(margin.sum, of_heap));
}

/* A site that replaces blocks from before the trace gains in our books, though the heap does not.
 * So whatever the claims to a bin exceed its growth by may be any one site's. Samples are only some
 * of the blocks: if even they far exceed it, they are not of blocks that stay. */
static double sure_part(struct rate growth, const struct claim *claim, const struct claim *sum,
			enum source source, bool has_census)
{
	if (source == SAMPLED)
		return sum->bytes < 2 * growth.high || !has_census ? INFINITY : 0;
	if (source == COUNTED && sum->bytes <= CENSUS_SLACK * growth.per_second)
		return INFINITY;
	return fmax(claim->bytes - (sum->bytes - growth.low), 0);
}

static void award(struct trial *trial, const struct claim *claim, const struct claim *sum,
		  enum source source)
{
	struct rate growth = trial->bins->list[claim->bin].growth;
	double left = trial->left[claim->bin], part = claim->bytes / sum->bytes;
	double bytes = part * (source == SAMPLED ? left : fmin(left, sum->bytes));
	struct award *to = &trial->awards[claim->site];
	to->bytes += bytes;
	to->requested += bytes * claim->requested / claim->bytes;
	to->sure += fmin(sure_part(growth, claim, sum, source, trial->bins->heap), bytes);
	add_margin(&to->below, bytes * (1 - growth.low / growth.per_second));
	add_margin(&to->above, bytes * (growth.high / growth.per_second - 1));
	if (source == SAMPLED)
		to->variance += left * left * part * (1 - part) / fmax(sum->count, 1);
}

static void note_verdict(struct trial *trial, size_t site, enum standing standing)
{
	const struct award *award = &trial->awards[site];
	struct site_blame *blame = &trial->blame.sites[site];
	struct rate heap = trial->evidence->growth.rate;
	double share = award->bytes / heap.per_second;
	if (standing == STANDING_CANDIDATE && share < CANDIDATE_SHARE)
		standing = STANDING_CLEAR;
	if (standing != STANDING_SUSPECT &&
	    (blame->standing == STANDING_SUSPECT || share < blame->share))
		return;
	if (blame->standing != STANDING_SUSPECT)
		*blame = (struct site_blame){.standing = standing};
	double luck = Z_90 * sqrt(award->variance), scale = award->requested / award->bytes;
	double below = width_of(award->below, share * (heap.per_second - heap.low));
	double above = width_of(award->above, share * (heap.high - heap.per_second));
	blame->rate.per_second += award->requested;
	blame->rate.low += scale * fmax(fmin(award->bytes - hypot(below, luck), award->sure), 0);
	blame->rate.high += scale * (award->bytes + hypot(above, luck));
	blame->share += share;
	trial->blame.explained += standing == STANDING_SUSPECT ? share : 0;
}

/* Samples would put any chance rise of a size on a site with long-lived blocks. There are many
 * sizes and many looks, so for them the census's margin is doubled. */
static bool is_accused(const struct trial *trial, size_t site, enum source source)
{
	const struct award *award = &trial->awards[site];
	double sure = award->sure - (source == SAMPLED ? 2 * sqrt(award->below.squares) : 0);
	return trial->is_accusable[site] && trial->evidence->sites[site]->location_count &&
	       sure >= SURE_OF_ESTIMATE * award->bytes &&
	       sure >= SURE_OF_GROWTH * trial->evidence->growth.rate.per_second;
}

/* Divides what is left of each bin's growth by the claims, and empties them. A claim for the site
 * after the last stands for sites that are not known. */
static void settle(struct trial *trial, struct claims *claims, enum source source)
{
	size_t site_count = trial->evidence->site_count;
	struct claim *sums = claims_by_bin(claims, trial->bins);
	memset(trial->awards, 0, (site_count + 1) * sizeof(*trial->awards));
	EACH (claim, claims->list, claims->count)
		award(trial, claim, &sums[claim->bin], source);
	for (size_t site = 0; site < site_count; site++)
		if (trial->awards[site].bytes > 0)
			note_verdict(trial, site,
				     is_accused(trial, site, source) ? STANDING_SUSPECT
								     : STANDING_CANDIDATE);

	double *taken = memory_new(trial->bins->count, sizeof(*taken));
	EACH (claim, claims->list, claims->count)
		if (claim->site < site_count && is_accused(trial, claim->site, source))
			taken[claim->bin] += claim->bytes / sums[claim->bin].bytes;
	for (size_t bin = 0; bin < trial->bins->count; bin++)
		trial->left[bin] -=
			taken[bin] * (source == SAMPLED ? trial->left[bin]
							: fmin(trial->left[bin], sums[bin].bytes));
	free(taken);
	free(sums);
	free(claims->list);
	*claims = (struct claims){0};
}

/* `requested` is in bytes a second, asked for in blocks of `size`. */
static void claim_growth(const struct trial *trial, struct claims *claims, size_t site,
			 int64_t size, double requested, double count)
{
	size_t bin = size_bins_find_growing(trial->bins, size);
	if (bin != NO_BIN)
		claims_add(claims, (struct claim){site, bin,
						  requested * size_bins_cost(trial->bins, size) /
							  (double)MAX(size, 1),
						  requested, .count = count});
}

/* Returns what the site's count gains. */
static struct rate claim_counted(struct trial *trial, struct claims *claims, size_t index)
{
	const struct heap_evidence *evidence = trial->evidence;
	const struct callsite *site = evidence->sites[index];
	const struct series *series = evidence->is_exact ? &site->exact_bytes : &site->whole_bytes;
	struct growth own = growth_of(series, evidence->least_bytes / SITES_PER_CAUSE);
	double per_second =
		own.growing ? own.rate.per_second
			    : fmin(growth_recent_rate(series),
				   growth_rate_since(series, evidence->growth.since_ns).per_second);
	trial->is_accusable[index] = own.growing;
	if (!(per_second > 0))
		return (struct rate){0};

	struct amount mean;
	size_t size_count;
	const struct amount *sizes = evidence_counted_sizes(evidence, site, &mean, &size_count);
	double all = 0;
	EACH (size, sizes, size_count)
		all += (double)size->bytes;
	EACH (size, sizes, all ? size_count : 0)
		claim_growth(trial, claims, index, size->bytes / size->blocks,
			     per_second * (double)size->bytes / all, 0);
	return own.growing ? own.rate : (struct rate){per_second, 0, per_second};
}

static void raise_to_count(struct trial *trial, struct site_blame *blame, struct rate counted)
{
	double factor = counted.per_second / blame->rate.per_second;
	if (blame->standing != STANDING_SUSPECT || factor < CENSUS_SLACK)
		return;
	trial->blame.explained += blame->share * (factor - 1);
	blame->share *= factor;
	blame->rate = counted;
}

static void weigh_counts(struct trial *trial)
{
	const struct heap_evidence *evidence = trial->evidence;
	struct claims claims = {0};
	struct rate *counted = memory_new(evidence->site_count, sizeof(*counted));
	double all = 0;
	for (size_t site = 0; site < evidence->site_count; site++) {
		counted[site] = claim_counted(trial, &claims, site);
		all += counted[site].per_second;
	}
	settle(trial, &claims, COUNTED);
	/* Sizes that each gain a block now and then have no slope. But if the counts add up to the
	 * heap's growth, the census has borne them out as a whole. */
	if (evidence->is_exact && all <= CENSUS_SLACK * evidence->growth.rate.per_second)
		for (size_t site = 0; site < evidence->site_count; site++)
			raise_to_count(trial, &trial->blame.sites[site], counted[site]);
	free(counted);
}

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

static void claim_aimed(const struct trial *trial, struct claims *claims, const struct aim *aim,
			size_t bin)
{
	double per_call = (double)aim->size_bytes * SECOND / (double)aim->open_ns;
	/* By chance, those who keep their blocks may have called less than the growth implies. */
	double implied = trial->bins->list[bin].growth.per_second / per_call;
	double unknown = (double)aim->calls + UNSEEN_CALLS + Z_90 * sqrt(implied);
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

static bool is_flooded(const struct aim *aim)
{
	return (double)aim->floods > MOST_FLOODS * (double)aim->intervals;
}

/* Ten or more of the calls that stay should have been seen. If fewer calls were seen than blocks
 * stayed, some are made where the probes do not reach. */
static bool saw_enough(const struct trial *trial, const struct aim *aim, size_t bin)
{
	double kept = trial->bins->list[bin].growth.per_second / (double)aim->size_bytes *
		      (double)aim->open_ns / SECOND;
	return aim->latest_ns > trial->evidence->growth.since_ns && !is_flooded(aim) &&
	       kept >= 2 * UNSEEN_CALLS && (double)aim->calls * CENSUS_SLACK * CENSUS_SLACK >= kept;
}

static void weigh_aims(struct trial *trial)
{
	struct claims claims = {0};
	for (size_t bin = 0; bin < trial->bins->count; bin++) {
		const struct aim *aim =
			aims_find(trial->evidence->aims, trial->bins->list[bin].size_bytes);
		if (aim && saw_enough(trial, aim, bin))
			claim_aimed(trial, &claims, aim, bin);
	}
	memset(trial->is_accusable, true, trial->evidence->site_count);
	settle(trial, &claims, AIMED);
}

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
			claim_growth(trial, claims, site, sample->size,
				     (double)MAX(sample->size, 1) * sample->weight *
					     survival->true_share / seconds,
				     survival->count * sample->weight / survival->blocks);
	}
}

/* Blocks that are as they were filled come first. A leak that takes over freed addresses leaves
 * their old samples at rest too, so those get only what is left. */
static void weigh_samples(struct trial *trial)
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
		settle(trial, &claims, SAMPLED);
	}
	free(survivals);
}

static bool is_churned(const struct trial *trial, const struct aim *aim, size_t bin)
{
	double kept = trial->bins->list[bin].growth.high / (double)aim->size_bytes *
		      (double)aim->open_ns / SECOND;
	return aim->latest_ns > trial->evidence->growth.since_ns &&
	       (is_flooded(aim) ||
		(double)aim->calls > MOST_CALLS_PER_KEPT * (kept + UNSEEN_CALLS));
}

/* The size with the most unexplained growth for the turns that it has had. */
static int64_t choose_aim(const struct trial *trial)
{
	double whole = trial->evidence->growth.rate.per_second, best = 0;
	int64_t size_bytes = 0;
	for (size_t bin = 0; bin < trial->bins->count; bin++) {
		const struct aim *aim =
			aims_find(trial->evidence->aims, trial->bins->list[bin].size_bytes);
		int64_t turns = aim ? aim->open_ns / AIM_TURN_NS : 0;
		double worth = trial->left[bin] / (double)(1 + turns);
		if (trial->bins->list[bin].size_bytes && worth > best &&
		    !(aim && is_churned(trial, aim, bin)) &&
		    trial->left[bin] >= 2 * CANDIDATE_SHARE * whole) {
			best = worth;
			size_bytes = trial->bins->list[bin].size_bytes;
		}
	}
	return size_bytes;
}

struct blame blame_heap(const struct heap_evidence *evidence)
{
	size_t count = evidence->site_count;
	struct trial trial = {evidence, &evidence->bins,
			      .blame.sites = memory_new(count, sizeof(*trial.blame.sites))};
	if (!evidence->growth.growing)
		return trial.blame;
	trial.left = memory_new(trial.bins->count, sizeof(*trial.left));
	trial.awards = memory_new(count + 1, sizeof(*trial.awards));
	trial.is_accusable = memory_new(count, sizeof(*trial.is_accusable));
	for (size_t bin = 0; bin < trial.bins->count; bin++)
		trial.left[bin] = trial.bins->list[bin].growth.per_second;

	weigh_counts(&trial);
	weigh_aims(&trial);
	weigh_samples(&trial);
	trial.blame.aim_size_bytes = evidence->is_exact ? 0 : choose_aim(&trial);
	free(trial.left);
	free(trial.awards);
	free(trial.is_accusable);
	return trial.blame;
}
