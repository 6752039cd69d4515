#include "observer/compose/parts.h"

#include <unistd.h>

void copy_footprint(const struct copy *copy)
{
	const struct process_record *record = &copy->process->record;
	struct footprint *footprint = &copy->out->footprint;
	int64_t page = getpagesize();
	if (record->has_memory) {
		footprint->mapped_bytes = (int64_t)record->mapped_pages * page;
		footprint->anon_bytes = (int64_t)record->anon_pages * page;
		footprint->file_bytes = (int64_t)record->file_pages * page;
		footprint->shmem_bytes = (int64_t)record->shmem_pages * page;
		footprint->swap_bytes = (int64_t)record->swap_pages * page;
		footprint->resident_bytes =
			footprint->anon_bytes + footprint->file_bytes + footprint->shmem_bytes;
	} else {
		copy_unavailable(copy, "footprint", "it ended before it was measured");
	}
	footprint->peak_resident_bytes =
		MAX((int64_t)record->peak_pages * page, footprint->resident_bytes);
	footprint->growth_bytes_per_second = trend_slope(&copy->image->sizes.private_bytes);
}
