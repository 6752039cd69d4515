#include "output/difference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "output/formats/catalog.h"
#include "output/formats/schema.h"
#include "snapshot/amount.h"
#include "snapshot/sites.h"

/* One process, then and now. One that is in a single run is compared with nothing at all. */
struct pair {
	struct pool *pool;
	struct process *now;
	const struct process *then;
};

static bool same_text(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

/* Lists are left alone. A null `base` makes each known amount 0. */
static void subtract(const struct record *record, void *object, const void *base)
{
	EACH (field, record->fields, record->field_count) {
		void *member = (char *)object + field->offset;
		const void *other = base ? (const char *)base + field->offset : NULL;
		if (field->type == FIELD_AMOUNT)
			*(int64_t *)member = amount_subtract(
				*(int64_t *)member, *(const int64_t *)(other ? other : member));
		else if (field->type == FIELD_OBJECT)
			subtract(field->record, member, other);
	}
}

/* The modules that are the same build in both runs, and so have the same offsets. */
static void find_unchanged_modules(const struct pair *pair, struct catalog *names)
{
	EACH (now, pair->now->modules, pair->now->module_count)
		EACH (then, pair->then->modules, pair->then->module_count)
			if (same_text(now->name, then->name) &&
			    same_text(now->build_id, then->build_id))
				catalog_add_text(names, now->name);
}

struct matcher {
	struct catalog names; /* starts with the unchanged modules */
	size_t unchanged_count;
	struct catalog stacks;
};

/* Stacks match call by call in an unchanged module, and function by function in a rebuilt one. */
static uint32_t stack_number(struct matcher *matcher, const struct site *site)
{
	size_t length = 0;
	uint64_t *key = memory_new(1 + 2 * site->frame_count, sizeof(*key));
	key[length++] = site->kind;
	EACH (frame, site->frames, site->frame_count) {
		uint32_t module = catalog_add_text(&matcher->names, frame->module);
		bool by_offset = module < matcher->unchanged_count || !frame->function;
		/* Inlined frames share an offset, and are there only where debug files were. */
		if (by_offset && length > 1 && key[length - 2] == module &&
		    key[length - 1] == frame->offset)
			continue;
		key[length++] =
			by_offset ? module : catalog_add_text(&matcher->names, frame->function);
		key[length++] = by_offset ? frame->offset : UINT64_MAX;
	}
	uint32_t number = catalog_add(&matcher->stacks, key, length * sizeof(*key));
	free(key);
	return number;
}

/* Whether a site that `process` does not list was empty, as opposed to not seen. */
static struct site absent_site(const struct process *process, enum site_kind kind)
{
	bool any = false, summed = false,
	     estimated = kind == SITE_HEAP && process->tracing.mode == TRACING_SAMPLED;
	EACH (site, process->sites, process->site_count)
		if (site->kind == kind) {
			any = true;
			summed |= !site->frame_count;
			estimated |= site->estimated;
		}
	bool blind = kind == SITE_HEAP && !any && process->tracing.mode == TRACING_OFF &&
		     process->tracing.allocations <= 0;
	int64_t nothing = blind ? UNKNOWN : 0;
	return (struct site){.kind = kind,
			     .estimated = estimated || summed,
			     .samples = nothing,
			     .sampled_bytes = nothing,
			     .live_bytes = nothing,
			     .live_blocks = nothing,
			     .resident_bytes = kind == SITE_HEAP ? UNKNOWN : 0,
			     .growth_bytes_per_second = NAN};
}

/* The sums of the sites that have one stack. */
struct match {
	struct site *now, *then;
};

static void gather_sites(struct matcher *matcher, struct match *matches, struct site *sites,
			 size_t count, bool now)
{
	EACH (site, sites, count) {
		struct match *match = &matches[stack_number(matcher, site)];
		struct site **sum = now ? &match->now : &match->then;
		if (!*sum) {
			*sum = site;
			continue;
		}
		sites_add(*sum, site);
		for (size_t i = 0; i < MIN(site->frame_count, (*sum)->frame_count); i++)
			if ((*sum)->frames[i].line != site->frames[i].line)
				(*sum)->frames[i].line = 0;
	}
}

static int by_size_of_change(int64_t a, int64_t b)
{
	a = a == UNKNOWN ? 0 : llabs(a);
	b = b == UNKNOWN ? 0 : llabs(b);
	return (a < b) - (a > b);
}

static int by_site_change(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	return a->suspect != b->suspect ? b->suspect - a->suspect
					: by_size_of_change(a->live_bytes, b->live_bytes);
}

static bool has_changed(const struct site *change)
{
	return change->live_bytes || change->samples || change->suspect ||
	       (change->resident_bytes && change->resident_bytes != UNKNOWN);
}

static void subtract_sites(const struct pair *pair, struct site **sites, size_t *count,
			   struct site *base, size_t base_count)
{
	struct matcher matcher = {0};
	find_unchanged_modules(pair, &matcher.names);
	matcher.unchanged_count = matcher.names.count;
	const struct site absent_now[] = {absent_site(pair->now, SITE_HEAP),
					  absent_site(pair->now, SITE_MAPPING)};
	const struct site absent_then[] = {absent_site(pair->then, SITE_HEAP),
					   absent_site(pair->then, SITE_MAPPING)};
	struct match *matches = memory_new(*count + base_count, sizeof(*matches));
	gather_sites(&matcher, matches, *sites, *count, true);
	gather_sites(&matcher, matches, base, base_count, false);

	*sites = pool_new(pair->pool, matcher.stacks.count, sizeof(**sites));
	*count = 0;
	EACH (match, matches, matcher.stacks.count) {
		const struct site *seen = match->now ? match->now : match->then;
		if (!seen)
			continue;
		const struct site *then = match->then ? match->then : &absent_then[seen->kind];
		struct site change = match->now ? *match->now : absent_now[seen->kind];
		change.frames = seen->frames;
		change.frame_count = seen->frame_count;
		change.truncated = seen->truncated;
		change.estimated |= then->estimated;
		subtract(&schema_site, &change, then);
		if (has_changed(&change))
			(*sites)[(*count)++] = change;
	}
	qsort(*sites, *count, sizeof(**sites), by_site_change);
	free(matches);
	catalog_free(&matcher.names);
	catalog_free(&matcher.stacks);
}

static int by_size_change(const void *left, const void *right)
{
	const struct heap_size *a = left, *b = right;
	return by_size_of_change(amount_multiply(a->size_bytes, a->blocks),
				 amount_multiply(b->size_bytes, b->blocks));
}

static void subtract_sizes(struct pool *pool, struct heap *heap, const struct heap *base)
{
	struct catalog seen = {0};
	struct heap_size *rows = pool_new(pool, heap->size_count + base->size_count, sizeof(*rows));
	EACH (size, heap->sizes, heap->size_count)
		rows[catalog_add(&seen, &size->size_bytes, sizeof(size->size_bytes))] = *size;
	size_t own_count = seen.count;
	EACH (size, base->sizes, base->size_count) {
		size_t row = catalog_add(&seen, &size->size_bytes, sizeof(size->size_bytes));
		if (row >= own_count)
			rows[row] = (struct heap_size){size->size_bytes, 0, NAN};
		rows[row].blocks = amount_subtract(rows[row].blocks, size->blocks);
	}
	heap->sizes = rows;
	heap->size_count = 0;
	EACH (row, rows, seen.count)
		if (row->blocks)
			rows[heap->size_count++] = *row;
	qsort(rows, heap->size_count, sizeof(*rows), by_size_change);
	catalog_free(&seen);
}

static int by_type_change(const void *left, const void *right)
{
	return by_size_of_change(((const struct heap_type *)left)->bytes,
				 ((const struct heap_type *)right)->bytes);
}

static void subtract_types(struct pool *pool, struct heap *heap, const struct heap *base)
{
	struct catalog seen = {0};
	struct heap_type *rows = pool_new(pool, heap->type_count + base->type_count, sizeof(*rows));
	EACH (type, heap->types, heap->type_count)
		rows[catalog_add_text(&seen, type->name)] = *type;
	size_t own_count = seen.count;
	EACH (type, base->types, base->type_count) {
		size_t row = catalog_add_text(&seen, type->name);
		if (row >= own_count)
			rows[row] = (struct heap_type){type->name, 0, 0, NAN};
		rows[row].blocks = amount_subtract(rows[row].blocks, type->blocks);
		rows[row].bytes = amount_subtract(rows[row].bytes, type->bytes);
	}
	heap->types = rows;
	heap->type_count = 0;
	EACH (row, rows, seen.count)
		if (row->bytes || row->blocks)
			rows[heap->type_count++] = *row;
	qsort(rows, heap->type_count, sizeof(*rows), by_type_change);
	catalog_free(&seen);
}

static void subtract_process(struct snapshot *run, struct process *now, const struct process *then)
{
	const struct pair pair = {&run->pool, now, then};
	EACH (entry, then->unavailable, then->unavailable_count)
		if (entry->reason && !snapshot_reason(now, entry->field))
			snapshot_add_unavailable(
				run, now, entry->field,
				pool_format(&run->pool, "in the base run, %s", entry->reason));
	if (snapshot_reason(now, "heap.sizes"))
		now->heap.size_count = 0;
	else
		subtract_sizes(&run->pool, &now->heap, &then->heap);
	if (snapshot_reason(now, "heap.types"))
		now->heap.type_count = 0;
	else
		subtract_types(&run->pool, &now->heap, &then->heap);

	if (then->peak.time_ms == UNKNOWN || now->peak.time_ms == UNKNOWN)
		now->peak = (struct peak){.time_ms = UNKNOWN, .heap_bytes = UNKNOWN};
	else
		subtract_sites(&pair, &now->peak.sites, &now->peak.site_count, then->peak.sites,
			       then->peak.site_count);
	subtract_sites(&pair, &now->sites, &now->site_count, then->sites, then->site_count);
	subtract(&schema_process, now, then);
	now->heap.estimated |= then->heap.estimated;
	now->timeline_count = 0;
}

/* `process` as it is in a run that does not have it. */
static struct process absent_process(const struct process *process)
{
	struct process absent = *process;
	subtract(&schema_process, &absent, NULL);
	absent.state = PROCESS_EXITED;
	absent.tracing.mode = TRACING_EXACT;
	absent.footprint.growth_bytes_per_second = absent.heap.growth_bytes_per_second = NAN;
	absent.site_count = absent.peak.site_count = absent.heap.size_count =
		absent.heap.type_count = 0;
	absent.finding_count = absent.failure_count = 0;
	return absent;
}

static bool is_same_process(const struct process *a, const struct process *b)
{
	return a->pid == b->pid && a->started_ms == b->started_ms;
}

static bool is_same_program(const struct process *a, const struct process *b)
{
	if (a->executable && b->executable)
		return same_text(text_base_name(a->executable), text_base_name(b->executable));
	return same_text(a->name, b->name);
}

static bool is_same_service(const struct process *a, const struct process *b)
{
	return same_text(a->name, b->name) && same_text(a->cgroup, b->cgroup) &&
	       is_same_program(a, b);
}

/* Fills `partners`, by index in `run`, and `taken`, by index in `base`. Ties go by order. */
static void match_processes(const struct snapshot *run, const struct snapshot *base,
			    const struct process **partners, bool *taken)
{
	static bool (*const rules[])(const struct process *, const struct process *) = {
		is_same_process, is_same_service, is_same_program};
	bool only_one = run->process_count == 1 && base->process_count == 1;
	EACH (rule, rules, COUNT_OF(rules))
		for (size_t i = 0; i < run->process_count; i++)
			for (size_t j = 0; j < base->process_count && !partners[i]; j++)
				if (!taken[j] && (only_one || (*rule)(&run->processes[i],
								      &base->processes[j]))) {
					partners[i] = &base->processes[j];
					taken[j] = true;
				}
}

void difference_take(struct snapshot *run, struct snapshot *base, const char *base_name)
{
	const struct process **partners = memory_new(run->process_count, sizeof(*partners));
	bool *taken = memory_new(base->process_count, sizeof(*taken));
	match_processes(run, base, partners, taken);

	struct process *all =
		pool_new(&run->pool, run->process_count + base->process_count, sizeof(*all));
	size_t count = 0;
	EACH (process, run->processes, run->process_count) {
		struct process absent = absent_process(process);
		all[count] = *process;
		subtract_process(run, &all[count], partners[count] ? partners[count] : &absent);
		count++;
	}
	EACH (process, base->processes, base->process_count)
		if (!taken[process - base->processes]) {
			all[count] = absent_process(process);
			subtract_process(run, &all[count], process);
			all[count++].tracing.mode = process->tracing.mode;
		}
	run->processes = all;
	run->process_count = count;
	run->base = pool_format(&run->pool, "%s (%s)", text_base_name(base_name),
				text_time(base->time_ms).text);
	free(partners);
	free(taken);
}
