/* Says which heap of a language runtime grows, and names the cause where the runtime tells it. */
#include "analysis/rules.h"

#include <math.h>
#include <string.h>

#include "analysis/managed_heap.h"
#include "analysis/runtime_advice.h"
#include "base/text.h"
#include "snapshot/headline.h"

#define LEAST_CLASS_SHARE 0.1
/* A large application loads this much as it starts. */
#define LEAST_METASPACE_BYTES (32 * MIB)

/* The growing sites that have one headline. */
struct cause {
	const struct runtime_site *site; /* the one that grows fastest; null if there is none */
	const char *function, *headline;
	struct growth growth;
	struct runtime_amount amount;
};

static struct cause cause_at(struct pool *pool, const struct runtime_site *site,
			     struct growth growth)
{
	char text[256];
	struct site named = {.frame_count = site->location_count};
	named.frames = pool_new(pool, site->location_count, sizeof(*named.frames));
	for (size_t i = 0; i < site->location_count; i++)
		named.frames[i] = *site->locations[i].named;
	/* The first frame of a variable is its name. */
	if (site->kind == RUNTIME_VARIABLE && named.frame_count > 1) {
		named.frames++;
		named.frame_count--;
	}
	return (struct cause){site, pool_text(pool, headline_frame(&named)->function),
			      pool_text(pool, headline_text(text, sizeof(text), &named)), growth,
			      site->amount};
}

static bool is_alike(const struct cause *one, const struct cause *other)
{
	return one->site->kind == RUNTIME_ALLOCATIONS && one->function && other->function &&
	       strcmp(one->function, other->function) == 0;
}

static void merge(struct cause *sum, const struct cause *part)
{
	sum->growth.rate.per_second += part->growth.rate.per_second;
	sum->growth.rate.low += part->growth.rate.low;
	sum->growth.rate.high += part->growth.rate.high;
	sum->growth.since_ns = MIN(sum->growth.since_ns, part->growth.since_ns);
	sum->amount.live_bytes += part->amount.live_bytes;
}

static struct cause find_cause(const struct subject *subject, enum runtime_site_kind kind,
			       const struct growth *heap)
{
	const struct runtime_record *record = &subject->image->runtime;
	struct cause *causes = NULL, fastest = {0};
	size_t count = 0;
	for (const struct runtime_site *site = record->sites; site; site = site->hh.next) {
		struct growth growth = site->kind == kind ? managed_site_growth(record, site, heap,
										subject->now_ns)
							  : (struct growth){0};
		if (!growth.growing)
			continue;
		struct cause *cause = APPEND(causes, count);
		*cause = cause_at(&subject->snapshot->pool, site, growth);
		if (growth.rate.per_second > fastest.growth.rate.per_second)
			fastest = *cause;
	}
	EACH (cause, causes, fastest.site ? count : 0)
		if (cause->site != fastest.site && is_alike(cause, &fastest))
			merge(&fastest, cause);
	free(causes);
	return fastest;
}

static struct short_text rate_text(const struct growth *growth)
{
	return text_bytes(llround(growth->rate.per_second));
}

static void describe(const struct subject *subject, struct finding *finding,
		     const struct growth *growth, const char *function)
{
	finding->function = function;
	finding->since_ms =
		subject->snapshot->time_ms - (subject->now_ns - growth->since_ns) / MILLISECOND;
	finding->bytes_per_second = growth->rate.per_second;
	finding->low_bytes_per_second = growth->rate.low;
	finding->high_bytes_per_second = growth->rate.high;
}

static void report_goroutines(const struct subject *subject, const struct cause *cause)
{
	double bytes_each =
		(double)cause->amount.live_bytes / (double)MAX(cause->amount.live_blocks, 1);
	struct finding *finding = rules_report(
		subject, FINDING_LEAK,
		"%s starts goroutines that do not end: about %.3g more each second, and now %s "
		"with "
		"%s of stacks; find what they wait for, such as a channel that nobody reads.",
		cause->headline, cause->growth.rate.per_second / MAX(bytes_each, 1),
		text_count(cause->amount.live_blocks).text,
		text_bytes(cause->amount.live_bytes).text);
	describe(subject, finding, &cause->growth, cause->function);
}

static const char *holder_text(struct pool *pool, const struct cause *holder)
{
	const struct runtime_site *site = holder->site;
	const char *name = site->locations[0].named->function;
	if (site->kind == RUNTIME_STACKS)
		return runtime_is_main_goroutine(site->locations[0].named)
			       ? "a local variable of the main goroutine"
			       : pool_format(pool, "a goroutine that %s starts", holder->headline);
	if (site->location_count == 1)
		return pool_format(pool, "the variable %s%s", name ? "" : "at ",
				   name ? name : holder->headline);
	return name ? pool_format(pool, "the variable %s, which %s uses,", name, holder->headline)
		    : pool_format(pool, "a variable that %s uses", holder->headline);
}

static void report_site(const struct subject *subject, const struct growth *heap,
			const struct cause *site)
{
	struct finding *finding = rules_report(
		subject, FINDING_LEAK,
		"%s keeps about %s more each second in the %s, and now holds about %s; drop what "
		"is no longer needed, or bound it if it is a cache.",
		site->headline, rate_text(&site->growth).text, subject->image->runtime.heap_name,
		text_bytes(site->amount.live_bytes).text);
	describe(subject, finding, &site->growth, site->function);
	finding->share = fmin(site->growth.rate.per_second / heap->rate.per_second, 1);
}

static void report_holder(const struct subject *subject, const struct growth *heap,
			  const struct cause *holder)
{
	const struct runtime_record *record = &subject->image->runtime;
	struct finding *finding = rules_report(
		subject, FINDING_LEAK,
		"The %s grows: %s holds %s, and %s more each second; drop what is no longer "
		"needed, "
		"or bound it if it is a cache%s%s.",
		record->heap_name, holder_text(&subject->snapshot->pool, holder),
		text_bytes(holder->amount.live_bytes).text, rate_text(&holder->growth).text,
		record->sample_bytes ? "" : "; ",
		record->sample_bytes ? "" : runtime_advice_text(subject));
	describe(subject, finding, &holder->growth,
		 holder->site->kind == RUNTIME_VARIABLE ? holder->function : NULL);
	finding->share = fmin(holder->growth.rate.per_second / heap->rate.per_second, 1);
}

/* The class that has most of the growth, where a census tells them apart. */
static const char *growing_class(const struct subject *subject, const struct growth *growth)
{
	const char *allocator = subject->image->runtime.allocator, *name = NULL;
	const struct heap_record *heap =
		allocator ? heaps_named(&subject->image->heaps, allocator) : NULL;
	double most = LEAST_CLASS_SHARE * growth->rate.per_second;
	EACH (type, heap ? heap->types : NULL, heap->type_count) {
		double bytes_each = (double)type->count.bytes / (double)MAX(type->count.blocks, 1);
		double rate = growth_rate_since(&type->series, growth->since_ns).low * bytes_each;
		if (rate > most) {
			most = rate;
			name = type->count.name;
		}
	}
	return name ? pool_format(&subject->snapshot->pool, ", most of all in %s objects", name)
		    : "";
}

static void report_heap(const struct subject *subject, const struct growth *heap)
{
	const struct runtime_record *record = &subject->image->runtime;
	const char *detail = growing_class(subject, heap);
	if (record->has_collector)
		detail = record->is_generational ? ", as measured after collections (only a full "
						   "one would show whether some is garbage)"
						 : ", as measured after collections";
	struct finding *finding = rules_report(
		subject, FINDING_GROWTH, "The %s has grown by %s a second for %s%s; %s.",
		record->heap_name, rate_text(heap).text, text_duration(heap->seconds).text, detail,
		record->sample_bytes
			? "its heap profile has too few samples to name a line; keep watching"
			: runtime_advice_text(subject));
	describe(subject, finding, heap, NULL);
}

static void judge_heap(const struct subject *subject)
{
	struct growth heap = managed_heap_growth(&subject->image->runtime, subject->now_ns);
	struct cause goroutines = find_cause(subject, RUNTIME_GOROUTINES, &heap);
	if (goroutines.site)
		report_goroutines(subject, &goroutines);
	/* Goroutines keep a little of the heap too. */
	if (!heap.growing || heap.rate.per_second <= goroutines.growth.rate.per_second)
		return;

	struct cause site = find_cause(subject, RUNTIME_ALLOCATIONS, &heap);
	struct cause variable = find_cause(subject, RUNTIME_VARIABLE, &heap);
	struct cause stacks = find_cause(subject, RUNTIME_STACKS, &heap);
	const struct cause *holder = stacks.growth.rate.per_second > variable.growth.rate.per_second
					     ? &stacks
					     : &variable;
	if (site.site)
		report_site(subject, &heap, &site);
	else if (holder->site)
		report_holder(subject, &heap, holder);
	else
		report_heap(subject, &heap);
}

static void judge_metaspace(const struct subject *subject)
{
	const struct heap_record *heap = heaps_named(&subject->image->heaps, "jvm-metaspace");
	struct growth growth =
		heap ? growth_of(&heap->in_use, LEAST_METASPACE_BYTES) : (struct growth){0};
	if (growth.growing)
		describe(subject,
			 rules_report(subject, FINDING_GROWTH,
				      "Metaspace has grown by %s a second for %s, so classes are "
				      "loaded and "
				      "not unloaded; to see by which loaders, run `jcmd %d "
				      "VM.classloader_stats`.",
				      rate_text(&growth).text, text_duration(growth.seconds).text,
				      subject->process->pid),
			 &growth, NULL);
}

void rule_managed_heap(const struct subject *subject)
{
	if (!subject->image->runtime.name)
		return;
	runtime_advice_add(subject);
	judge_heap(subject);
	judge_metaspace(subject);
}
