/* Weighs samples: which callsites keep what they allocate?
 *
 * A sample that looks alive may have been freed unseen, and its address given to another block.
 * A leak does that to the churn around it all the time. So a callsite is judged by how steadily
 * its samples last, by whether they still hold what their owner wrote, and against its rivals. */
#pragma once

#include "ledger/ledger.h"

/* Samples must span this long before any callsite is blamed. */
#define SURVIVAL_SHORTEST_NS (14 * SECOND)

struct survival {
	struct callsite *callsite;
	struct amount lasting; /* its samples that may be live, at their weights */
	int64_t lasting_cost;  /* what they take of the heap, with the allocator's overhead */
	double kept_share;     /* of the calls seen */
	/* Bytes that it kept while the heap rose, if it did so steadily and no rival explains them.
	 */
	double leaked_bytes;
	double most_cost_per_second; /* how fast the heap grows in blocks of its size */
	bool churns;		     /* it has many samples, and nearly all have ended */
};

/* One for each callsite that has had samples; the caller frees them. */
struct survival *survival_weigh(struct image *image, struct rise heap_rise, int64_t now_ns,
				size_t *count);
/* The share of the heap's growth that is in blocks of at least `size` bytes; NAN if not known. */
double survival_growth_share(const struct image *image, struct rise heap_rise, int64_t size);
