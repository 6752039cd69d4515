#include "collect/host/counters.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "snapshot/amount.h"
#include "target/pressure.h"

#define OVERCOMMIT_NEVER 2
#define MOST_ZRAM_DEVICES 64

static int64_t kib_field(const char *text, const char *key)
{
	return amount_multiply(file_field(text, key), KIB);
}

/* The whole number that is word `index` of `text`, counting from 0, or UNKNOWN. */
static int64_t number_at(const char *text, int index)
{
	for (text += strspn(text, " "); index; index--) {
		text += strcspn(text, " ");
		text += strspn(text, " ");
	}
	char *end;
	int64_t number = strtoll(text, &end, 10);
	return end == text ? UNKNOWN : number;
}

/* These two figures cover every network namespace. */
static int64_t socket_bytes(const char *root)
{
	char text[1024];
	file_read(text, sizeof(text), "%s/proc/net/sockstat", root);
	int64_t pages = *text ? 0 : UNKNOWN;
	for (const char *at = text; (at = strstr(at, " mem ")); at++)
		pages = amount_add(pages, number_at(at, 1));
	return amount_multiply(pages, getpagesize());
}

static int64_t zram_bytes(const char *root)
{
	int64_t bytes = 0;
	char text[256];
	for (int device = 0;
	     device < MOST_ZRAM_DEVICES &&
	     file_read(text, sizeof(text), "%s/sys/block/zram%d/mm_stat", root, device) > 0;
	     device++)
		bytes += MAX(number_at(text, 2), 0);
	return bytes;
}

static void read_parts(struct system_info *system, const char *meminfo, const char *root)
{
	int64_t *parts = system->part_bytes;
	parts[SYSTEM_ANON] = kib_field(meminfo, "AnonPages:");
	parts[SYSTEM_SHARED] = kib_field(meminfo, "Shmem:");
	parts[SYSTEM_HUGE_PAGE_POOLS] = kib_field(meminfo, "Hugetlb:");
	parts[SYSTEM_PAGE_TABLES] = amount_add(kib_field(meminfo, "PageTables:"),
					       MAX(kib_field(meminfo, "SecPageTables:"), 0));
	parts[SYSTEM_KERNEL_STACKS] = kib_field(meminfo, "KernelStack:");
	parts[SYSTEM_SLAB_UNRECLAIMABLE] = kib_field(meminfo, "SUnreclaim:");
	parts[SYSTEM_SLAB_RECLAIMABLE] = kib_field(meminfo, "SReclaimable:");
	parts[SYSTEM_COMPRESSED] = MAX(kib_field(meminfo, "Zswap:"), 0) + zram_bytes(root);
	parts[SYSTEM_FREE] = kib_field(meminfo, "MemFree:");
	parts[SYSTEM_PAGE_CACHE] = amount_subtract(
		amount_add(kib_field(meminfo, "Cached:"), kib_field(meminfo, "Buffers:")),
		parts[SYSTEM_SHARED]);
	/* Kernel stacks come from vmalloc on x86-64 and arm64. */
	int64_t vmalloc = kib_field(meminfo, "VmallocUsed:");
	if (vmalloc >= parts[SYSTEM_KERNEL_STACKS])
		vmalloc = amount_subtract(vmalloc, parts[SYSTEM_KERNEL_STACKS]);
	parts[SYSTEM_VMALLOC] = amount_add(vmalloc, MAX(kib_field(meminfo, "Percpu:"), 0));
	parts_add_up(parts, SYSTEM_PART_COUNT, SYSTEM_OTHER, system->total_bytes);

	/* Small packets lie in slab and are counted there; the rest are in no other counter. */
	parts[SYSTEM_SOCKETS] = MIN(socket_bytes(root), parts[SYSTEM_OTHER]);
	parts[SYSTEM_OTHER] -= MAX(parts[SYSTEM_SOCKETS], 0);
}

void counters_read(struct system_info *system, const char *root,
		   const struct host_settings *settings)
{
	char meminfo[8 * KIB];
	system_info_init(system);
	file_read(meminfo, sizeof(meminfo), "%s/proc/meminfo", root);
	system->total_bytes = kib_field(meminfo, "MemTotal:");
	if (system->total_bytes == UNKNOWN)
		return;
	system->available_bytes = kib_field(meminfo, "MemAvailable:");
	system->swap_total_bytes = kib_field(meminfo, "SwapTotal:");
	system->swap_used_bytes =
		amount_subtract(system->swap_total_bytes, kib_field(meminfo, "SwapFree:"));
	system->committed_bytes = kib_field(meminfo, "Committed_AS:");
	if (settings->strict_overcommit)
		system->commit_limit_bytes = kib_field(meminfo, "CommitLimit:");
	system->pressure_percent = pressure_percent(root, "proc/pressure/memory");
	read_parts(system, meminfo, root);
}

void counters_read_settings(struct host_settings *settings, const char *root)
{
	char huge[64];
	file_read(huge, sizeof(huge), "%s/sys/kernel/mm/transparent_hugepage/enabled", root);
	*settings = (struct host_settings){
		.most_mappings = file_number("%s/proc/sys/vm/max_map_count", root),
		.strict_overcommit =
			file_number("%s/proc/sys/vm/overcommit_memory", root) == OVERCOMMIT_NEVER,
		.huge_pages_always = strstr(huge, "[always]")};
}

void counters_read_slab_caches(struct consumer_list *caches, const char *root)
{
	enum {
		PAGES_PER_SLAB_COLUMN = 5,
		SLABS_COLUMN = 14
	};
	char line[PATH_MAX];
	snprintf(line, sizeof(line), "%s/proc/slabinfo", root);
	FILE *file = fopen(line, "re");
	caches->count = 0;
	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		int64_t pages = amount_multiply(number_at(line, PAGES_PER_SLAB_COLUMN),
						number_at(line, SLABS_COLUMN));
		line[strcspn(line, " ")] = '\0';
		consumer_list_offer(caches, line, amount_multiply(pages, getpagesize()));
	}
	fclose(file);
}
