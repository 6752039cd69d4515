#include "analysis/rules.h"

#include <math.h>

#include "base/text.h"
#include "snapshot/headline.h"

#define MOST_LEAK_FINDINGS 3
/* Below this, growth with no suspect is not worth a word. */
#define SLOWEST_GROWTH_BYTES 1024
#define PATIENT_SECONDS 18

static size_t add_leaks(const struct subject *subject)
{
	const struct process *process = subject->process;
	size_t count = 0;
	EACH (site, process->sites, MIN(process->site_count, MOST_LEAK_FINDINGS)) {
		if (!site->suspect || !site->frame_count)
			break;
		char headline[256];
		const char *about = site->estimated ? "about " : "";
		rules_report(
			subject, FINDING_LEAK,
			"%s keeps %s%s more each second and now holds %s%s; find where what it %s "
			"should be %s, or bound it if it is a cache.",
			headline_text(headline, sizeof(headline), site), about,
			text_bytes((int64_t)ceil(site->growth_bytes_per_second)).text, about,
			text_bytes(site->live_bytes).text,
			site->kind == SITE_HEAP ? "allocates" : "maps",
			site->kind == SITE_HEAP ? "freed" : "unmapped");
		count++;
	}
	return count;
}

static const char *growing_size(struct pool *pool, const struct heap *heap, double per_second)
{
	EACH (size, heap->sizes, heap->size_count)
		if (size->growth_blocks_per_second * (double)size->size_bytes > per_second / 2)
			return pool_format(pool, ", mostly in blocks of %s",
					   text_bytes(size->size_bytes).text);
	return "";
}

static void add_growth(const struct subject *subject)
{
	const struct process *process = subject->process;
	struct rise rise = subject->image->sizes.heap_rise;
	if (rise.per_second < SLOWEST_GROWTH_BYTES)
		return;
	const char *advice = "the sites seen so far do not account for it; keep watching";
	if (process->tracing.mode == TRACING_OFF)
		advice = pool_format(&subject->snapshot->pool, "no stack can be named: %s",
				     process->tracing.reason);
	else if (subject->now_ns - subject->image->profile.began_ns < PATIENT_SECONDS * SECOND)
		advice = "its samples are still too young to name a stack; keep watching";
	else if (process->tracing.mode == TRACING_SAMPLED)
		advice = "there are too few samples to name a stack; watch for longer, or get more "
			 "with --overhead 5 or --exact";
	rules_report(subject, FINDING_GROWTH,
		     "Memory has grown by %s a second for at least %s%s, but %s.",
		     text_bytes((int64_t)rise.per_second).text, text_duration(rise.seconds).text,
		     growing_size(&subject->snapshot->pool, &process->heap, rise.per_second),
		     advice);
}

void rule_growth(const struct subject *subject)
{
	if (!add_leaks(subject))
		add_growth(subject);
}
