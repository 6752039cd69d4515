#include "observer/compose/runtime.h"

#include <math.h>

#include "analysis/managed_heap.h"
#include "collect/runtimes/runtimes.h"

void copy_runtime(const struct copy *copy)
{
	const struct code_span *span = runtime_span(&copy->image->code);
	if (!span)
		return;
	const struct runtime_file *file = &span->module->summary.runtime;
	copy->out->runtime =
		(struct runtime_info){runtimes_row(file->kind)->name,
				      *file->version ? pool_text(copy->pool, file->version) : NULL};
}

struct managed_site *list_managed_sites(const struct copy *copy, size_t *count)
{
	const struct runtime_record *record = &copy->image->runtime;
	struct managed_site *sites = NULL;
	*count = 0;
	struct growth heap = record->sites ? managed_heap_growth(record, copy->observer->round_ns)
					   : (struct growth){0};
	for (const struct runtime_site *site = record->sites; site; site = site->hh.next) {
		if ((site->kind != RUNTIME_ALLOCATIONS && site->kind != RUNTIME_GOROUTINES) ||
		    !site->amount.live_bytes)
			continue;
		struct growth growth =
			managed_site_growth(record, site, &heap, copy->observer->round_ns);
		*APPEND(sites, *count) = (struct managed_site){
			{.kind = SITE_HEAP,
			 .estimated =
				 site->kind == RUNTIME_ALLOCATIONS && record->sample_bytes != 1,
			 .suspect = growth.growing,
			 .samples = site->amount.samples,
			 .sampled_bytes = site->amount.sampled_bytes,
			 .live_bytes = site->amount.live_bytes,
			 .live_blocks = site->amount.live_blocks,
			 .resident_bytes = UNKNOWN,
			 .growth_bytes_per_second =
				 growth.growing ? growth.rate.per_second
						: growth_recent_rate(&site->live_bytes)},
			site->locations,
			site->location_count,
		};
	}
	return sites;
}
