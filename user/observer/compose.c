#include "observer/compose.h"

#include <math.h>

#include "analysis/findings.h"
#include "base/clock.h"
#include "base/text.h"
#include "observer/figures.h"
#include "observer/own_cost.h"
#include "snapshot/sites.h"

/* Names that take longer than this come in the next live snapshot. */
#define NAMING_NS (700 * MILLISECOND)

struct ranked {
	struct site site;
	const struct callsite *callsite;
	bool loads_library;
};

struct naming {
	struct site *site;
	const struct callsite *callsite;
};

/* What is left to do once the lock has been let go. */
struct composer {
	struct observer *observer;
	struct snapshot *snapshot;
	struct naming *namings;
	size_t naming_count;
	struct finding_context *contexts; /* one for each process */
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

static struct site *list_sites(struct composer *composer, const struct image *image, size_t top,
			       bool at_peak, size_t *count)
{
	struct ranked *ranked = NULL;
	size_t ranked_count = 0;
	struct site rest[] = {{.kind = SITE_HEAP}, {.kind = SITE_MAPPING}};
	bool blocks_lost = composer->snapshot->observer.lost.blocks;
	for (const struct callsite *callsite = image->callsites.table; callsite;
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

	struct site *sites = pool_new(&composer->snapshot->pool,
				      MIN(ranked_count, top) + COUNT_OF(rest), sizeof(*sites));
	*count = 0;
	EACH (entry, ranked, ranked_count) {
		if (*count == top) {
			sites_add(&rest[entry->site.kind], &entry->site);
			continue;
		}
		sites[*count] = entry->site;
		if (entry->callsite->verdict.unscaled && !at_peak)
			sites[*count].live_bytes = sites[*count].live_blocks = UNKNOWN;
		*APPEND(composer->namings, composer->naming_count) =
			(struct naming){&sites[(*count)++], entry->callsite};
	}
	EACH (site, rest, COUNT_OF(rest))
		if (site->samples || site->live_bytes)
			sites[(*count)++] = *site;
	free(ranked);
	return sites;
}

static void find_sparsest(const struct composer *composer, size_t first_naming,
			  struct finding_context *context)
{
	for (size_t i = first_naming; i < composer->naming_count; i++) {
		const struct callsite *callsite = composer->namings[i].callsite;
		int64_t mapped = MIN(callsite->ranges.measured_bytes, callsite->ranges.plain_bytes);
		int64_t resident = callsite->ranges.resident_bytes;
		if (callsite->kind == SITE_MAPPING && resident != UNKNOWN &&
		    mapped - resident >
			    context->sparse_mapped_bytes - context->sparse_resident_bytes) {
			context->sparsest = composer->namings[i].site;
			context->sparse_mapped_bytes = mapped;
			context->sparse_resident_bytes = resident;
		}
	}
}

static void add_history(struct composer *composer, struct process *out, const struct image *image,
			size_t top)
{
	out->timeline_count = image->timeline.count;
	out->timeline = pool_copy(&composer->snapshot->pool, image->timeline.points,
				  image->timeline.count, sizeof(*out->timeline));
	if (!image->peak_ns)
		return;
	out->peak.time_ms =
		(clock_unix_ns() - (clock_monotonic_ns() - image->peak_ns)) / MILLISECOND;
	out->peak.heap_bytes = image->peak_bytes;
	out->peak.sites = list_sites(composer, image, top, true, &out->peak.site_count);
}

static void add_process(struct composer *composer, const struct tracked *process,
			enum composition composition)
{
	struct observer *observer = composer->observer;
	struct snapshot *snapshot = composer->snapshot;
	const struct image *image = process->image;
	struct finding_context *context = &composer->contexts[snapshot->process_count];
	struct process *out = &snapshot->processes[snapshot->process_count++];
	figures_fill(observer, snapshot, out, process);

	size_t top = composition == COMPOSE_FULL ? SIZE_MAX : (size_t)observer->settings.top_sites;
	size_t first_naming = composer->naming_count;
	if (image->callsites.table)
		out->sites = list_sites(composer, image, top, false, &out->site_count);
	bool unscaled = false;
	EACH (site, out->sites, out->site_count)
		unscaled |= site->live_bytes == UNKNOWN;
	if (unscaled)
		snapshot_add_unavailable(snapshot, out, "sites.live_bytes",
					 "windows cannot tell how much a site holds unless it "
					 "keeps its blocks; --exact can");
	*context = (struct finding_context){
		image->heap_rise, trend_rise(&image->private_bytes),
		.traced_seconds = (double)(observer->round_ns - image->detailed_ns) / SECOND};
	find_sparsest(composer, first_naming, context);
	if (composition != COMPOSE_LIVE || out->pid == observer->focus ||
	    out->state == PROCESS_OOM_KILLED)
		add_history(composer, out, image, top);
}

static void copy_ledger(struct composer *composer, enum composition composition)
{
	struct observer *observer = composer->observer;
	struct snapshot *snapshot = composer->snapshot;
	struct ledger *ledger = &observer->ledger;
	size_t most = HASH_COUNT(ledger->processes);
	snapshot->observer = own_cost_measure(observer);
	snapshot->processes = pool_new(&snapshot->pool, most, sizeof(*snapshot->processes));
	composer->contexts = memory_new(most, sizeof(*composer->contexts));
	for (struct tracked *process = ledger->processes; process; process = process->hh.next) {
		if (process->selected && !(composition == COMPOSE_LIVE && process->reported))
			add_process(composer, process, composition);
		if (composition == COMPOSE_LIVE && process->settled && !process->reported) {
			process->reported = true;
			ledger->unreported--;
		}
	}
}

struct snapshot *compose(struct observer *observer, enum composition composition)
{
	struct snapshot *snapshot = snapshot_new();
	struct composer composer = {observer, .snapshot = snapshot};
	snapshot->time_ms = clock_unix_ns() / MILLISECOND;
	snapshot->host = pool_text(&snapshot->pool, observer->host);
	snapshot->boot_id = pool_text(&snapshot->pool, observer->boot_id);
	snapshot->command = pool_text(&snapshot->pool, observer->command);
	pthread_mutex_lock(&observer->lock);
	copy_ledger(&composer, composition);
	bool last = composition != COMPOSE_LIVE || !observer->ledger.running;
	pthread_mutex_unlock(&observer->lock);

	EACH (process, snapshot->processes, snapshot->process_count)
		last |= process->state == PROCESS_OOM_KILLED;
	namer_begin(&observer->namer, &snapshot->pool,
		    last ? INT64_MAX : clock_monotonic_ns() + NAMING_NS);
	EACH (naming, composer.namings, composer.naming_count)
		namer_fill(&observer->namer, naming->callsite->locations,
			   naming->callsite->location_count, naming->site);
	for (size_t i = 0; i < snapshot->process_count; i++)
		findings_add(snapshot, &snapshot->processes[i], &composer.contexts[i]);
	free(composer.namings);
	free(composer.contexts);
	return snapshot;
}
