#include "snapshot/sites.h"

#include "snapshot/amount.h"

void sites_add(struct site *sum, const struct site *site)
{
	sum->samples = amount_add(sum->samples, site->samples);
	sum->sampled_bytes = amount_add(sum->sampled_bytes, site->sampled_bytes);
	sum->live_bytes = amount_add(sum->live_bytes, site->live_bytes);
	sum->live_blocks = amount_add(sum->live_blocks, site->live_blocks);
	sum->resident_bytes = amount_add(sum->resident_bytes, site->resident_bytes);
	sum->growth_bytes_per_second += site->growth_bytes_per_second;
	sum->estimated |= site->estimated;
	sum->suspect |= site->suspect;
}

void sites_keep_top(struct process *process, size_t top)
{
	struct site rest[] = {{.kind = SITE_HEAP}, {.kind = SITE_MAPPING}};
	bool used[COUNT_OF(rest)] = {false};
	size_t kept = 0;
	EACH (site, process->sites, process->site_count) {
		if (kept < top && site->frame_count) {
			process->sites[kept++] = *site;
		} else {
			sites_add(&rest[site->kind], site);
			used[site->kind] = true;
		}
	}
	EACH (sum, rest, COUNT_OF(rest))
		if (used[sum->kind])
			process->sites[kept++] = *sum;
	process->site_count = kept;
}
