/* A claim says that a site has some bytes in one bin of the census. Samples tell only how claims
 * compare, so the census gives their size. */
#pragma once

#include "analysis/size_bins.h"

struct claim {
	size_t site, bin;
	double bytes;	  /* as the census counts them */
	double requested; /* the same blocks, as they were asked for */
	double count;	  /* of the samples behind it */
	double blocks;
};

/* Zeroed, it is empty. The caller frees the list. */
struct claims {
	struct claim *list;
	size_t count;
};

/* Each site's claims must be added together. Those to one bin are summed. */
void claims_add(struct claims *claims, struct claim claim);
/* A site of many sizes has samples of only some. This gives it the others among them that nobody
 * claims, unless `amounts` has so much there that samples should have been seen. */
void claims_fill_gaps(struct claims *claims, const struct size_bins *bins, const double *amounts);
/* The sum of the claims to each bin, in an array that the caller frees. */
struct claim *claims_by_bin(const struct claims *claims, const struct size_bins *bins);
