#include "analysis/claims.h"

#include <math.h>
#include <stdlib.h>

/* A site with samples in this many bins takes its size from its input. */
#define MANY_SIZES 4
/* Where three samples are expected, there is none only one time in twenty. */
#define MOST_EXPECTED 3

void claims_add(struct claims *claims, struct claim claim)
{
	for (size_t i = claims->count; i-- && claims->list[i].site == claim.site;)
		if (claims->list[i].bin == claim.bin) {
			claims->list[i].bytes += claim.bytes;
			claims->list[i].requested += claim.requested;
			claims->list[i].count += claim.count;
			claims->list[i].blocks += claim.blocks;
			return;
		}
	if (claim.bytes > 0)
		*APPEND(claims->list, claims->count) = claim;
}

struct claim *claims_by_bin(const struct claims *claims, const struct size_bins *bins)
{
	struct claim *sums = memory_new(bins->count, sizeof(*sums));
	EACH (claim, claims->list, claims->count) {
		sums[claim->bin].bytes += claim->bytes;
		sums[claim->bin].requested += claim->requested;
		sums[claim->bin].count += claim->count;
	}
	return sums;
}

/* One site's claims, over the bins that have a size. */
struct spread {
	struct claim sum;
	size_t bins;
	double smallest, largest;
	double blocks; /* its part of the amounts */
};

static void widen(struct spread *spread, const struct claim *claim, double size, double amount)
{
	spread->sum.bytes += claim->bytes;
	spread->sum.requested += claim->requested;
	spread->sum.count += claim->count;
	spread->smallest = spread->bins++ ? fmin(spread->smallest, size) : size;
	spread->largest = fmax(spread->largest, size);
	spread->blocks += amount / size;
}

static void claim_gaps(struct claims *claims, const struct size_bins *bins, const double *amounts,
		       const struct claim *sums, const struct spread *spread)
{
	double bytes = spread->sum.bytes / spread->sum.count;
	double gap = (spread->largest - spread->smallest) / (double)(spread->bins - 1);
	for (size_t bin = 0; bin < bins->count; bin++) {
		double size = (double)bins->list[bin].size_bytes;
		if (size && !sums[bin].bytes && amounts[bin] > 0 &&
		    size >= spread->smallest - gap && size <= spread->largest + gap &&
		    amounts[bin] / size * spread->sum.count <= MOST_EXPECTED * spread->blocks)
			*APPEND(claims->list, claims->count) =
				(struct claim){spread->sum.site, bin, bytes,
					       bytes * spread->sum.requested / spread->sum.bytes,
					       .blocks = bytes / size};
	}
}

void claims_fill_gaps(struct claims *claims, const struct size_bins *bins, const double *amounts)
{
	struct claim *sums = claims_by_bin(claims, bins);
	for (size_t next = 0, count = claims->count; next < count;) {
		struct spread spread = {.sum.site = claims->list[next].site};
		for (; next < count && claims->list[next].site == spread.sum.site; next++) {
			const struct claim *claim = &claims->list[next];
			double size = (double)bins->list[claim->bin].size_bytes;
			if (size)
				widen(&spread, claim, size,
				      amounts[claim->bin] * claim->bytes / sums[claim->bin].bytes);
		}
		if (spread.bins >= MANY_SIZES)
			claim_gaps(claims, bins, amounts, sums, &spread);
	}
	free(sums);
}
