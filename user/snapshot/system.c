#include "snapshot/system.h"

#include <math.h>

const struct part_name system_part_names[SYSTEM_PART_COUNT] = {
	[SYSTEM_ANON] = {"anon", "anonymous memory", false},
	[SYSTEM_SHARED] = {"shared", "tmpfs and shared memory", false},
	[SYSTEM_HUGE_PAGE_POOLS] = {"huge_page_pools", "huge page pools", false},
	[SYSTEM_SOCKETS] = {"sockets", "socket buffers", false},
	[SYSTEM_PAGE_TABLES] = {"page_tables", "page tables", false},
	[SYSTEM_KERNEL_STACKS] = {"kernel_stacks", "kernel stacks", false},
	[SYSTEM_SLAB_UNRECLAIMABLE] = {"slab_unreclaimable", "unreclaimable slab", false},
	[SYSTEM_VMALLOC] = {"vmalloc", "vmalloc", false},
	[SYSTEM_COMPRESSED] = {"compressed", "compressed swap", false},
	[SYSTEM_OTHER] = {"other", "unaccounted memory", false},
	[SYSTEM_SLAB_RECLAIMABLE] = {"slab_reclaimable", "reclaimable slab", true},
	[SYSTEM_PAGE_CACHE] = {"page_cache", "page cache", true},
	[SYSTEM_FREE] = {"free", "free", true},
};

void system_info_init(struct system_info *system)
{
	*system = (struct system_info){.total_bytes = UNKNOWN,
				       .available_bytes = UNKNOWN,
				       .swap_total_bytes = UNKNOWN,
				       .swap_used_bytes = UNKNOWN,
				       .committed_bytes = UNKNOWN,
				       .commit_limit_bytes = UNKNOWN,
				       .pressure_percent = NAN};
	for (size_t part = 0; part < SYSTEM_PART_COUNT; part++) {
		system->part_bytes[part] = UNKNOWN;
		system->part_bytes_per_second[part] = NAN;
	}
}
