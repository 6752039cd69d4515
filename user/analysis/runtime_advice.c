#include "analysis/runtime_advice.h"

#include <math.h>
#include <string.h>

#include "analysis/attribution.h"
#include "analysis/verdicts.h"
#include "base/text.h"

const char *runtime_advice_text(const struct subject *subject)
{
	const char *advice = subject->image->runtime.advice, *pid = strstr(advice, "PID");
	return pid ? pool_format(&subject->snapshot->pool, "%.*s%d%s", (int)(pid - advice), advice,
				 subject->process->pid, pid + strlen("PID"))
		   : advice;
}

/* The part of a finding's growth that came through the stacks which extend the runtime's heap. */
static double managed_share(const struct subject *subject, const struct finding *finding)
{
	const struct profile *profile = &subject->image->profile;
	int64_t since_ns =
		subject->now_ns - (subject->snapshot->time_ms - finding->since_ms) * MILLISECOND;
	double share = 0;
	for (const struct callsite *callsite = profile->callsites.table; callsite;
	     callsite = callsite->hh.next) {
		if (!callsite->extends_managed_heap)
			continue;
		double gained = (double)callsite->ranges.all.bytes -
				series_at(&callsite->range_bytes, since_ns);
		double seconds =
			(double)(subject->now_ns - MAX(since_ns, profile->began_ns)) / SECOND;
		share += fmax(callsite->kind == SITE_HEAP
				      ? verdicts_on(verdicts_of(subject->image), callsite)->share
				      : gained / seconds / finding->bytes_per_second,
			      0);
	}
	return share;
}

static void explain_growth(const struct subject *subject, struct finding *finding)
{
	struct pool *pool = &subject->snapshot->pool;
	const char *heap_name = subject->image->runtime.heap_name,
		   *advice = runtime_advice_text(subject);
	double seconds = (double)(subject->snapshot->time_ms - finding->since_ms) / 1000;
	finding->message =
		managed_share(subject, finding) > MOSTLY
			? pool_format(pool, "The %s has grown by %s a second for %s; %s.",
				      heap_name,
				      text_bytes(llround(finding->bytes_per_second)).text,
				      text_duration(seconds).text, advice)
			: pool_format(pool, "%s It may be the %s; %s.", finding->message, heap_name,
				      advice);
}

static bool has_named_suspect(const struct process *process)
{
	EACH (site, process->sites, process->site_count)
		EACH (frame, site->frames, site->suspect ? site->frame_count : 0)
			if (frame->language)
				return true;
	return false;
}

void runtime_advice_add(const struct subject *subject)
{
	const struct runtime_record *record = &subject->image->runtime;
	struct process *process = subject->process;
	EACH (finding, process->findings, process->finding_count)
		if (finding->kind == FINDING_GROWTH && !record->allocator)
			explain_growth(subject, finding);
		else if (finding->kind == FINDING_LEAK && record->naming_advice &&
			 !has_named_suspect(process))
			finding->message = pool_format(&subject->snapshot->pool, "%s %s",
						       finding->message, record->naming_advice);
}
