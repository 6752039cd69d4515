#include "ledger/sizes.h"

void sizes_restart_profile(struct sizes *sizes)
{
	sizes->first_heap_bytes = sizes->first_private_bytes = UNKNOWN;
	trend_clear(&sizes->unmatched_frees);
	sizes->peak_bytes = sizes->peak_ns = 0;
}

void sizes_free(struct sizes *sizes)
{
	timeline_clear(&sizes->timeline);
	trend_clear(&sizes->private_bytes);
	trend_clear(&sizes->mapped_bytes);
	trend_clear(&sizes->heap_bytes);
	trend_clear(&sizes->unmatched_frees);
}
