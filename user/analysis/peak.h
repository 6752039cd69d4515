/* The size of a heap, and when it was at its largest. */
#pragma once

#include "analysis/verdicts.h"

/* Where the callsites' parts of a peak come from. */
enum peak_parts {
	PARTS_UNCHANGED,
	PARTS_OF_VERDICTS,    /* what they hold now */
	PARTS_OF_EXACT_TRACE, /* what BPF saved at the moment of the peak */
};

/* True if every block is known, by the size that was asked for. Otherwise the census gives the
 * heap's size, and may miss a brief peak. */
bool peak_is_exact(const struct image *image);
/* True if the heap may well have been larger than at the peak that was seen. */
bool peak_is_lower_bound(const struct image *image);
/* The size of the heap by the best measure that there is, or UNKNOWN. */
int64_t peak_heap_now(const struct image *image, const struct verdicts *verdicts);
/* The image's peak once the latest figures are taken in. */
struct heap_peak peak_of(const struct image *image, const struct verdicts *verdicts, int64_t now_ns,
			 enum peak_parts *parts);
