#include "analysis/findings.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "snapshot/headline.h"

#define MOST_LEAK_FINDINGS 3
#define SMALLEST_WASTE_BYTES (32 * MIB)
#define FRAGMENTED_SHARE 0.3
#define SPARSE_SHARE 0.25
#define LIMIT_HORIZON_SECONDS (7 * 24 * 3600.0)
#define NEAR_LIMIT_SHARE 0.9
/* Below this, growth with no suspect is not worth a word. */
#define SLOWEST_GROWTH_BYTES 1024
#define PATIENT_SECONDS 18

#define FINDING(kind, ...)                      \
	snapshot_add_finding(snapshot, process, \
			     finding_new(kind, pool_format(&snapshot->pool, __VA_ARGS__)))

static size_t add_leaks(struct snapshot *snapshot, struct process *process)
{
	size_t count = 0;
	EACH (site, process->sites, MIN(process->site_count, MOST_LEAK_FINDINGS)) {
		if (!site->suspect || !site->frame_count)
			break;
		char headline[256];
		const char *about = site->estimated ? "about " : "";
		FINDING(FINDING_LEAK,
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

static void add_growth(struct snapshot *snapshot, struct process *process,
		       const struct finding_context *context)
{
	struct rise rise = context->heap_rise;
	if (rise.per_second < SLOWEST_GROWTH_BYTES)
		return;
	const char *advice = "the sites seen so far do not account for it; keep watching";
	if (process->tracing.mode == TRACING_OFF)
		advice = pool_format(&snapshot->pool, "no stack can be named: %s",
				     process->tracing.reason);
	else if (context->traced_seconds < PATIENT_SECONDS)
		advice = "its samples are still too young to name a stack; keep watching";
	else if (process->tracing.mode == TRACING_SAMPLED)
		advice = "there are too few samples to name a stack; watch for longer, or get more "
			 "with --overhead 5 or --exact";
	FINDING(FINDING_GROWTH, "Memory has grown by %s a second for at least %s%s, but %s.",
		text_bytes((int64_t)rise.per_second).text, text_duration(rise.seconds).text,
		growing_size(&snapshot->pool, &process->heap, rise.per_second), advice);
}

static void add_limit(struct snapshot *snapshot, struct process *process, struct rise rise)
{
	int64_t limit = process->limit_bytes, used = process->limit_used_bytes;
	if (limit == UNKNOWN || process->state != PROCESS_RUNNING)
		return;
	double seconds =
		rise.per_second ? (double)MAX(limit - used, 0) / rise.per_second : INFINITY;
	if (seconds < LIMIT_HORIZON_SECONDS)
		FINDING(FINDING_NEAR_LIMIT,
			"Growing by %s a second, it will reach its cgroup's limit of %s in about "
			"%s "
			"(%s is used); raise the limit or restart it before then.",
			text_bytes((int64_t)rise.per_second).text, text_bytes(limit).text,
			text_duration(seconds).text, text_bytes(used).text);
	else if ((double)used >= NEAR_LIMIT_SHARE * (double)limit &&
		 process->footprint.resident_bytes >= used / 4)
		FINDING(FINDING_NEAR_LIMIT,
			"Its cgroup uses %s of a limit of %s; raise the limit, or a small rise "
			"will "
			"bring the OOM killer.",
			text_bytes(used).text, text_bytes(limit).text);
}

static void add_fragmentation(struct snapshot *snapshot, struct process *process)
{
	int64_t held = process->breakdown.heap_free_bytes;
	if (held >= SMALLEST_WASTE_BYTES &&
	    (double)held >= FRAGMENTED_SHARE * (double)process->footprint.resident_bytes)
		FINDING(FINDING_FRAGMENTATION,
			"The allocator keeps %s of free memory resident beside %s in use; call "
			"malloc_trim(0) from time to time, lower MALLOC_ARENA_MAX, or keep "
			"long-lived "
			"blocks apart from short-lived ones.",
			text_bytes(held).text, text_bytes(process->heap.in_use_bytes).text);
}

static void add_sparse(struct snapshot *snapshot, struct process *process,
		       const struct finding_context *context)
{
	int64_t mapped = context->sparse_mapped_bytes,
		unused = mapped - context->sparse_resident_bytes;
	char headline[256];
	if (context->sparsest && unused >= SMALLEST_WASTE_BYTES &&
	    (double)unused >= SPARSE_SHARE * (double)mapped &&
	    process->footprint.swap_bytes < unused / 2)
		FINDING(FINDING_SPARSE_MAPPING,
			"%s has mapped %s and uses %s of it; the other %s counts against "
			"address-space and overcommit limits, so map sizes nearer to what is "
			"needed.",
			headline_text(headline, sizeof(headline), context->sparsest),
			text_bytes(mapped).text, text_bytes(context->sparse_resident_bytes).text,
			text_bytes(unused).text);
}

void findings_add(struct snapshot *snapshot, struct process *process,
		  const struct finding_context *context)
{
	if (!add_leaks(snapshot, process))
		add_growth(snapshot, process, context);
	add_limit(snapshot, process, context->private_rise);
	add_fragmentation(snapshot, process);
	add_sparse(snapshot, process, context);
}
