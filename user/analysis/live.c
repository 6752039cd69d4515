#include "analysis/live.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/claims.h"
#include "analysis/survival.h"

/* Smaller blocks never have a mapping to themselves. */
#define SMALLEST_MAPPED_BYTES (128 * KIB)
/* A figure accuses nobody, so it needs far less evidence than a verdict. */
#define LEAST_ODDS 3

struct tally {
	double bytes, blocks;
};

struct division {
	const struct heap_evidence *evidence;
	/* Blocks that stand for themselves, and those from windows, which stand for many more. */
	struct claims few, many;
	double *left; /* of each bin's gain */
	struct tally *tallies;
};

static void claim_blocks(const struct division *division, struct claims *claims, size_t site,
			 int64_t size, double blocks)
{
	const struct size_bins *bins = &division->evidence->bins;
	size_t bin = size_bins_find(bins, size);
	if (bin != NO_BIN)
		claims_add(claims, (struct claim){site, bin, blocks * size_bins_cost(bins, size),
						  blocks * (double)size, 1, blocks});
}

static void take_counted(struct division *division, const struct callsite *site, struct amount live)
{
	const struct size_bins *bins = &division->evidence->bins;
	struct amount mean;
	size_t count;
	const struct amount *sizes =
		evidence_counted_sizes(division->evidence, site, &mean, &count);
	double all = 0;
	EACH (size, sizes, count)
		all += (double)size->blocks;
	EACH (size, sizes, count) {
		int64_t each = size->bytes / size->blocks;
		size_t bin = size_bins_find(bins, each);
		if (bin != NO_BIN)
			division->left[bin] -= size_bins_cost(bins, each) * (double)live.blocks *
					       (double)size->blocks / all;
	}
}

/* True if the site has samples that may be live, but too weak to be scaled. */
static bool claim_samples(struct division *division, size_t index)
{
	const struct callsite *site = division->evidence->sites[index];
	struct survival survival = survival_overall(&site->samples);
	bool scales =
		survival.count > 0 && (survival.true_share == 1 || survival.odds >= LEAST_ODDS);
	bool has_mapped = !division->evidence->is_exact && site->ranges.whole_blocks.bytes;
	bool has_windows = false;
	EACH (each, site->samples.list, site->samples.count) {
		const struct sample *sample = *each;
		has_windows |= sample->kind != SAMPLE_OF_EXACT_TRACE;
		if (sample->kind == SAMPLE_CONTROL || sample->ended_ns ||
		    (has_mapped && sample->size >= SMALLEST_MAPPED_BYTES))
			continue;
		bool stands_for_many = scales && sample->kind == SAMPLE_OF_WINDOW;
		double chance = sample->looked_ns ? 1 : survival.surviving_share;
		claim_blocks(division, stands_for_many ? &division->many : &division->few, index,
			     sample->size, sample->weight * chance * survival.live_share);
	}
	return has_windows && !scales && !has_mapped;
}

/* Gives each claim its bytes, or more if `scales`; but the bin's bytes at most. */
static void grant(struct division *division, struct claims *claims, bool scales)
{
	const struct size_bins *bins = &division->evidence->bins;
	struct claim *sums = claims_by_bin(claims, bins);
	EACH (claim, claims->list, claims->count) {
		double claimed = sums[claim->bin].bytes;
		double bytes = fmin(scales ? fmax(claimed, division->left[claim->bin]) : claimed,
				    bins->list[claim->bin].bytes);
		division->tallies[claim->site].bytes += claim->requested * bytes / claimed;
		division->tallies[claim->site].blocks += claim->blocks * bytes / claimed;
	}
	for (size_t bin = 0; bin < bins->count; bin++)
		division->left[bin] -= sums[bin].bytes;
	free(sums);
	free(claims->list);
}

static double *gains_of(const struct heap_evidence *evidence)
{
	const struct size_bins *bins = &evidence->bins;
	double *gains = memory_new(bins->count, sizeof(*gains));
	gains[BIN_OF_THE_REST] = evidence->gained_bytes;
	for (size_t index = 0; index < bins->count; index++) {
		const struct size_bin *bin = &bins->list[index];
		if (!bin->blocks)
			continue;
		double before = evidence->began_ns ? series_at(bin->blocks, evidence->began_ns) : 0;
		gains[index] = bin->bytes - before * (double)bin->size_bytes;
		gains[BIN_OF_THE_REST] -= gains[index];
	}
	return gains;
}

struct site_live *live_estimate(const struct heap_evidence *evidence)
{
	size_t count = evidence->site_count;
	struct site_live *lives = memory_new(count, sizeof(*lives));
	struct division division = {evidence, .left = gains_of(evidence),
				    .tallies = memory_new(count, sizeof(*division.tallies))};
	for (size_t index = 0; index < count; index++) {
		const struct callsite *site = evidence->sites[index];
		lives[index].amount =
			evidence->is_exact ? site->exact.live : site->ranges.whole_blocks;
		take_counted(&division, site, lives[index].amount);
		lives[index].is_partial = claim_samples(&division, index) && !evidence->is_exact;
	}
	grant(&division, &division.few, false);
	claims_fill_gaps(&division.many, &evidence->bins, division.left);
	grant(&division, &division.many, true);
	for (size_t index = 0; index < count; index++) {
		lives[index].amount.bytes += llround(division.tallies[index].bytes);
		lives[index].amount.blocks += llround(division.tallies[index].blocks);
		lives[index].is_partial &= division.tallies[index].bytes > 0;
	}
	free(division.left);
	free(division.tallies);
	return lives;
}
