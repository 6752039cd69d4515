/* Which site of one run is which of the other, and what each gained. */
#include <math.h>
#include <stdlib.h>

#include "output/difference/parts.h"
#include "snapshot/sites.h"

/* The sums of the sites that have one stack. */
struct match {
	struct site *now, *then;
};

struct matcher {
	struct frame_numbers *numbers;
	const struct pair *pair;
	struct catalog unchanged; /* names of modules; it starts with the unchanged ones */
	size_t unchanged_count;
	struct catalog stacks;
	struct match *matches; /* by the number of the stack */
};

typedef uint32_t frame_number(struct matcher *matcher, const struct frame *frame);

static uint32_t name(struct matcher *matcher, const char *text)
{
	return catalog_add_text(&matcher->numbers->names, text);
}

/* Numbers the modules that are the same build in both runs, and so have the same offsets. */
static void find_unchanged_modules(struct matcher *matcher)
{
	const struct pair *pair = matcher->pair;
	struct catalog old = {0};
	EACH (module, pair->then->modules, pair->then->module_count) {
		uint32_t key[] = {name(matcher, module->name), name(matcher, module->build_id)};
		catalog_add(&old, key, sizeof(key));
	}
	size_t old_count = old.count;
	EACH (module, pair->now->modules, pair->now->module_count) {
		uint32_t key[] = {name(matcher, module->name), name(matcher, module->build_id)};
		if (module->build_id && catalog_add(&old, key, sizeof(key)) < old_count)
			catalog_add_text(&matcher->unchanged, module->name);
	}
	matcher->unchanged_count = matcher->unchanged.count;
	catalog_free(&old);
}

/* Numbers for an offset are odd, and those for a name even. None is 0. */
static uint32_t number_offset(struct matcher *matcher, const struct frame *frame)
{
	uint64_t key[] = {name(matcher, frame->module), frame->offset};
	return 2 * catalog_add(&matcher->numbers->frames, key, sizeof(key)) + 1;
}

static uint32_t number_name(struct matcher *matcher, const char *function, const char *file,
			    int32_t line)
{
	uint32_t key[] = {name(matcher, function), name(matcher, file), (uint32_t)line};
	return 2 * catalog_add(&matcher->numbers->frames, key, sizeof(key)) + 2;
}

/* Frames match call by call in an unchanged module, and function by function in a rebuilt one. */
static uint32_t by_call(struct matcher *matcher, const struct frame *frame)
{
	uint32_t *number = frame_cache_find(&matcher->numbers->by_call, matcher->pair->now, frame);
	if (*number)
		return *number;
	/* A script may have been edited, unless it is still the same process. */
	if (frame->language && frame->function)
		*number = number_name(matcher, frame->function, frame->file,
				      partners_are_one_process(matcher->pair) ? frame->line : 0);
	else if (frame->function &&
		 catalog_add_text(&matcher->unchanged, frame->module) >= matcher->unchanged_count)
		*number = number_name(matcher, frame->function, NULL, 0);
	else
		*number = number_offset(matcher, frame);
	return *number;
}

/* Frames that read alike match: a compiler may make several calls of one line. */
static uint32_t by_source(struct matcher *matcher, const struct frame *frame)
{
	uint32_t *number = frame_cache_find(&matcher->numbers->by_source, NULL, frame);
	if (!*number)
		*number = frame->function ? number_name(matcher, frame->function,
							frame->file ? frame->file : frame->module,
							frame->line)
					  : number_offset(matcher, frame);
	return *number;
}

static struct match *find_match(struct matcher *matcher, const struct site *site,
				frame_number *number_of)
{
	size_t length = 0;
	uint32_t *key = memory_new(1 + site->frame_count, sizeof(*key));
	key[length++] = site->kind;
	EACH (frame, site->frames, site->frame_count) {
		uint32_t number = number_of(matcher, frame);
		/* Inlined frames share an offset, and are there only where debug files were. */
		if (number % 2 == 0 || length == 1 || key[length - 1] != number)
			key[length++] = number;
	}
	uint32_t number = catalog_add(&matcher->stacks, key, length * sizeof(*key));
	free(key);
	return &matcher->matches[number];
}

static void add_site(struct site **sum, struct site *site)
{
	if (!site)
		return;
	if (!*sum) {
		*sum = site;
		return;
	}
	sites_add(*sum, site);
	/* A sum of calls from several lines has no line. */
	for (size_t i = 0; i < MIN(site->frame_count, (*sum)->frame_count); i++)
		if ((*sum)->frames[i].line != site->frames[i].line)
			(*sum)->frames[i].line = 0;
}

/* The one whose stack is shown: the newer, unless only the older had debug files. */
static const struct site *shown_site(const struct match *match)
{
	if (!match->now || !match->then)
		return match->now ? match->now : match->then;
	bool only_older_named = match->now->frame_count && !match->now->frames->function &&
				match->then->frames->function;
	return only_older_named ? match->then : match->now;
}

static void merge_alike(struct matcher *matcher)
{
	struct match *calls = matcher->matches;
	size_t count = matcher->stacks.count;
	catalog_free(&matcher->stacks);
	matcher->matches = memory_new(count, sizeof(*matcher->matches));
	EACH (call, calls, count) {
		struct match *match = find_match(matcher, shown_site(call), by_source);
		add_site(&match->now, call->now);
		add_site(&match->then, call->then);
	}
	free(calls);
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

/* `absent` stands for a site that a run lacks. */
static struct site change_of(const struct match *match, const struct attaches *attaches,
			     const struct site *absent_now, const struct site *absent_then)
{
	const struct site *shown = shown_site(match);
	const struct site *then = match->then ? match->then : absent_then;
	struct site change = match->now ? *match->now : *absent_now;
	change.frames = shown->frames;
	change.frame_count = shown->frame_count;
	change.wrapper_frames = shown->wrapper_frames;
	change.truncated = shown->truncated;
	if (attaches) {
		attaches_estimate(attaches, &change, then);
	} else {
		change.estimated |= then->estimated;
		records_subtract(&schema_site, &change, then);
	}
	return change;
}

static bool has_changed(const struct site *change)
{
	return change->live_bytes || change->samples || change->suspect ||
	       (change->resident_bytes && change->resident_bytes != UNKNOWN);
}

static int by_change(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	return a->suspect != b->suspect ? b->suspect - a->suspect
					: records_by_change(a->live_bytes, b->live_bytes);
}

void stacks_subtract(struct frame_numbers *numbers, const struct pair *pair,
		     const struct attaches *attaches, struct site **sites, size_t *count,
		     struct site *base, size_t base_count)
{
	if (!*count && !base_count)
		return;
	const struct site absent_now[] = {absent_site(pair->now, SITE_HEAP),
					  absent_site(pair->now, SITE_MAPPING)};
	const struct site absent_then[] = {absent_site(pair->then, SITE_HEAP),
					   absent_site(pair->then, SITE_MAPPING)};
	struct matcher matcher = {numbers, pair,
				  .matches = memory_new(*count + base_count, sizeof(struct match))};
	find_unchanged_modules(&matcher);
	EACH (site, *sites, *count)
		add_site(&find_match(&matcher, site, by_call)->now, site);
	EACH (site, base, base_count)
		add_site(&find_match(&matcher, site, by_call)->then, site);
	merge_alike(&matcher);

	*sites = pool_new(&pair->run->pool, matcher.stacks.count, sizeof(**sites));
	*count = 0;
	EACH (match, matcher.matches, matcher.stacks.count) {
		enum site_kind kind = shown_site(match)->kind;
		struct site change =
			change_of(match, attaches, &absent_now[kind], &absent_then[kind]);
		if (has_changed(&change))
			(*sites)[(*count)++] = change;
	}
	if (attaches)
		attaches_bound(attaches, *sites, *count);
	qsort(*sites, *count, sizeof(**sites), by_change);
	free(matcher.matches);
	catalog_free(&matcher.unchanged);
	catalog_free(&matcher.stacks);
}

void stacks_free(struct frame_numbers *numbers)
{
	catalog_free(&numbers->names);
	catalog_free(&numbers->frames);
	frame_cache_free(&numbers->by_call);
	frame_cache_free(&numbers->by_source);
}
