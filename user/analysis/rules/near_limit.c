/* A process that brings its cgroup to its limit. The cgroup's own finding covers every other
 * cause. */
#include "analysis/rules.h"

#include <math.h>

#include "analysis/approach.h"
#include "analysis/findings.h"
#include "base/text.h"

void rule_near_limit(const struct subject *subject)
{
	const struct process *process = subject->process;
	const struct memcg *memcg =
		memcg_tightest(cgroups_memcg(subject->tracked->identity.cgroup));
	if (!memcg || process->state != PROCESS_RUNNING)
		return;
	int64_t used = memcg->charge.kept_bytes;
	int64_t limit = memcg_capacity_bytes(memcg, host_free_swap_bytes(&subject->ledger->host));
	const char *swap = limit > memcg->charge.limit_bytes ? " with swap" : "";
	struct growth growth = growth_of(&subject->image->footprint.kept, GROWTH_LEAST_BYTES);
	struct approach approach = approach_of(used, limit, growth);
	if (!isinf(approach.seconds))
		findings_set_growth(
			rules_report(subject, FINDING_NEAR_LIMIT,
				     "Growing by %s a second, it will reach its cgroup's limit of "
				     "%s%s in about %s (%s is used); raise the limit or restart it "
				     "before then.",
				     text_bytes((int64_t)growth.rate.per_second).text,
				     text_bytes(limit).text, swap,
				     text_duration(approach.seconds).text, text_bytes(used).text),
			growth, subject->snapshot, subject->now_ns);
	else if (approach.is_near && series_latest(&subject->image->footprint.kept) >= used / 4)
		rules_report(
			subject, FINDING_NEAR_LIMIT,
			"Its cgroup has %s that cannot be reclaimed, of a limit of %s%s; raise the "
			"limit, or a small rise will bring the OOM killer.",
			text_bytes(used).text, text_bytes(limit).text, swap);
}
