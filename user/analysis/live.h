/* What each site holds of a heap. Samples divide what the census says each size has gained since
 * tracing began, so no site is given more than its sizes hold. */
#pragma once

#include "analysis/evidence.h"

struct site_live {
	struct amount amount;
	bool is_partial; /* it has only the few blocks that windows happened to see */
};

/* One for each site of the evidence; the caller frees them. */
struct site_live *live_estimate(const struct heap_evidence *evidence);
