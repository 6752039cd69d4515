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
	const struct origin *origin;
	bool loads_library;
};

struct naming {
	struct site *site;
	const struct origin *origin;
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
static bool loads_library(const struct origin *origin)
{
	const struct module *module = origin->places[0].module;
	return origin->kind == SITE_MAPPING && module &&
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

static int64_t resident_of(const struct origin *origin)
{
	if (origin->kind != SITE_MAPPING || !origin->ranges.all.bytes)
		return origin->kind == SITE_MAPPING ? 0 : UNKNOWN;
	return origin->ranges.measured_bytes
		       ? MIN(origin->ranges.resident_bytes, origin->ranges.all.bytes)
		       : UNKNOWN;
}

static struct site site_of(const struct origin *origin, bool at_peak, bool blocks_lost)
{
	const struct verdict *verdict = &origin->verdict;
	struct amount live = at_peak ? origin->peak : verdict->live;
	return (struct site){
		.kind = origin->kind,
		.truncated = origin->truncated,
		.estimated = verdict->estimated || (blocks_lost && origin->kind == SITE_HEAP),
		.suspect = verdict->suspect && !at_peak,
		.samples = origin->calls.blocks + origin->exact.calls.blocks,
		.sampled_bytes = origin->calls.bytes + origin->exact.calls.bytes,
		.live_bytes = live.bytes,
		.live_blocks = live.blocks,
		.resident_bytes = resident_of(origin),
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
	for (const struct origin *origin = image->origins.table; origin; origin = origin->hh.next) {
		struct site site = site_of(origin, at_peak, blocks_lost);
		if (!site.live_bytes && (at_peak || (!site.samples && !site.suspect)))
			continue;
		if (origin->place_count)
			*APPEND(ranked, ranked_count) =
				(struct ranked){site, origin, loads_library(origin)};
		else
			sites_add(&rest[site.kind], &site);
	}
	if (ranked)
		qsort(ranked, ranked_count, sizeof(*ranked), by_importance);

	struct site *sites = arena_new(&composer->snapshot->arena,
				       MIN(ranked_count, top) + COUNT_OF(rest), sizeof(*sites));
	*count = 0;
	EACH (entry, ranked, ranked_count) {
		if (*count == top) {
			sites_add(&rest[entry->site.kind], &entry->site);
			continue;
		}
		sites[*count] = entry->site;
		if (entry->origin->verdict.unscaled && !at_peak)
			sites[*count].live_bytes = sites[*count].live_blocks = UNKNOWN;
		*APPEND(composer->namings, composer->naming_count) =
			(struct naming){&sites[(*count)++], entry->origin};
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
		const struct origin *origin = composer->namings[i].origin;
		int64_t mapped = MIN(origin->ranges.measured_bytes, origin->ranges.plain_bytes);
		int64_t resident = origin->ranges.resident_bytes;
		if (origin->kind == SITE_MAPPING && resident != UNKNOWN &&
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
	out->timeline = arena_copy(&composer->snapshot->arena, image->timeline.points,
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
	if (image->origins.table)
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
	snapshot->processes = arena_new(&snapshot->arena, most, sizeof(*snapshot->processes));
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
	snapshot->host = arena_text(&snapshot->arena, observer->host);
	snapshot->boot_id = arena_text(&snapshot->arena, observer->boot_id);
	snapshot->command = arena_text(&snapshot->arena, observer->command);
	pthread_mutex_lock(&observer->lock);
	copy_ledger(&composer, composition);
	bool last = composition != COMPOSE_LIVE || !observer->ledger.running;
	pthread_mutex_unlock(&observer->lock);

	EACH (process, snapshot->processes, snapshot->process_count)
		last |= process->state == PROCESS_OOM_KILLED;
	namer_begin(&observer->namer, &snapshot->arena,
		    last ? INT64_MAX : clock_monotonic_ns() + NAMING_NS);
	EACH (naming, composer.namings, composer.naming_count)
		namer_fill(&observer->namer, naming->origin->places, naming->origin->place_count,
			   naming->site);
	for (size_t i = 0; i < snapshot->process_count; i++)
		findings_add(snapshot, &snapshot->processes[i], &composer.contexts[i]);
	free(composer.namings);
	free(composer.contexts);
	return snapshot;
}
