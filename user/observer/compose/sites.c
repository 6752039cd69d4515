#include "observer/compose/parts.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "snapshot/sites.h"

struct ranked {
	struct site site;
	const struct callsite *callsite;
	bool loads_library;
};

/* Libraries are large, and would crowd out what the program itself allocates. */
static bool loads_library(const struct callsite *callsite)
{
	const struct module *module = callsite->locations[0].module;
	return callsite->kind == SITE_MAPPING && module &&
	       text_starts_with(text_base_name(module->path), "ld-linux");
}

static int by_importance(const void *left, const void *right)
{
	const struct ranked *one = left, *other = right;
	const struct site *a = &one->site, *b = &other->site;
	if (a->suspect != b->suspect)
		return b->suspect - a->suspect;
	if (a->suspect && a->growth_bytes_per_second != b->growth_bytes_per_second)
		return a->growth_bytes_per_second < b->growth_bytes_per_second ? 1 : -1;
	if (one->loads_library != other->loads_library)
		return one->loads_library - other->loads_library;
	if (a->live_bytes != b->live_bytes)
		return a->live_bytes < b->live_bytes ? 1 : -1;
	return (a->sampled_bytes < b->sampled_bytes) - (a->sampled_bytes > b->sampled_bytes);
}

static int64_t resident_of(const struct callsite *callsite)
{
	if (callsite->kind != SITE_MAPPING || !callsite->ranges.all.bytes)
		return callsite->kind == SITE_MAPPING ? 0 : UNKNOWN;
	return callsite->ranges.measured_bytes
		       ? MIN(callsite->ranges.resident_bytes, callsite->ranges.all.bytes)
		       : UNKNOWN;
}

static struct site site_of(const struct callsite *callsite, bool at_peak, bool blocks_lost)
{
	const struct verdict *verdict = &callsite->verdict;
	struct amount live = at_peak ? callsite->peak : verdict->live;
	return (struct site){
		.kind = callsite->kind,
		.truncated = callsite->truncated,
		.estimated = verdict->estimated || (blocks_lost && callsite->kind == SITE_HEAP),
		.suspect = verdict->suspect && !at_peak,
		.samples = callsite->calls.blocks + callsite->exact.calls.blocks,
		.sampled_bytes = callsite->calls.bytes + callsite->exact.calls.bytes,
		.live_bytes = live.bytes,
		.live_blocks = live.blocks,
		.resident_bytes = resident_of(callsite),
		.growth_bytes_per_second = at_peak ? NAN : verdict->growth_bytes_per_second,
	};
}

static struct site *list_sites(const struct copy *copy, size_t top, bool at_peak, size_t *count)
{
	const struct image *image = copy->image;
	struct ranked *ranked = NULL;
	size_t ranked_count = 0;
	struct site rest[] = {{.kind = SITE_HEAP}, {.kind = SITE_MAPPING}};
	bool blocks_lost = copy->snapshot->observer.lost.blocks;
	for (const struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next) {
		struct site site = site_of(callsite, at_peak, blocks_lost);
		if (!site.live_bytes && (at_peak || (!site.samples && !site.suspect)))
			continue;
		if (callsite->location_count)
			*APPEND(ranked, ranked_count) =
				(struct ranked){site, callsite, loads_library(callsite)};
		else
			sites_add(&rest[site.kind], &site);
	}
	if (ranked)
		qsort(ranked, ranked_count, sizeof(*ranked), by_importance);

	struct site *sites =
		pool_new(copy->pool, MIN(ranked_count, top) + COUNT_OF(rest), sizeof(*sites));
	if (!at_peak)
		*copy->callsites = memory_new(MIN(ranked_count, top) + COUNT_OF(rest),
					      sizeof(**copy->callsites));
	*count = 0;
	EACH (entry, ranked, ranked_count) {
		if (*count == top) {
			sites_add(&rest[entry->site.kind], &entry->site);
			continue;
		}
		sites[*count] = entry->site;
		if (entry->callsite->verdict.unscaled && !at_peak)
			sites[*count].live_bytes = sites[*count].live_blocks = UNKNOWN;
		if (!at_peak)
			(*copy->callsites)[*count] = entry->callsite;
		*APPEND(copy->namings->list, copy->namings->count) =
			(struct naming){&sites[(*count)++], entry->callsite->locations,
					entry->callsite->location_count};
	}
	EACH (site, rest, COUNT_OF(rest))
		if (site->samples || site->live_bytes)
			sites[(*count)++] = *site;
	free(ranked);
	return sites;
}

static void add_history(const struct copy *copy, size_t top)
{
	const struct sizes *sizes = &copy->image->sizes;
	struct process *out = copy->out;
	out->timeline_count = sizes->timeline.count;
	out->timeline = pool_copy(copy->pool, sizes->timeline.points, sizes->timeline.count,
				  sizeof(*out->timeline));
	if (!sizes->peak_ns)
		return;
	out->peak.time_ms =
		(clock_unix_ns() - (clock_monotonic_ns() - sizes->peak_ns)) / MILLISECOND;
	out->peak.heap_bytes = sizes->peak_bytes;
	out->peak.sites = list_sites(copy, top, true, &out->peak.site_count);
}

void copy_sites(const struct copy *copy)
{
	const struct observer *observer = copy->observer;
	struct process *out = copy->out;
	size_t top =
		copy->composition == COMPOSE_FULL ? SIZE_MAX : (size_t)observer->settings.top_sites;
	if (copy->image->profile.callsites.table)
		out->sites = list_sites(copy, top, false, &out->site_count);
	bool unscaled = false;
	EACH (site, out->sites, out->site_count)
		unscaled |= site->live_bytes == UNKNOWN;
	if (unscaled)
		copy_unavailable(copy, "sites.live_bytes",
				 "windows cannot tell how much a site holds unless it keeps its "
				 "blocks; --exact can");
	timeline_sketch(&copy->image->sizes.timeline, out->trend);
	if (copy->composition != COMPOSE_LIVE || out->pid == observer->focus ||
	    out->state == PROCESS_OOM_KILLED)
		add_history(copy, top);
}
