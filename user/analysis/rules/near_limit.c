#include "analysis/rules.h"

#include <math.h>

#include "base/text.h"

#define LIMIT_HORIZON_SECONDS (7 * 24 * 3600.0)
#define NEAR_LIMIT_SHARE 0.9

void rule_near_limit(const struct subject *subject)
{
	const struct process *process = subject->process;
	struct rise rise = trend_rise(&subject->image->sizes.private_bytes);
	int64_t limit = process->limit_bytes, used = process->limit_used_bytes;
	if (limit == UNKNOWN || process->state != PROCESS_RUNNING)
		return;
	double seconds =
		rise.per_second ? (double)MAX(limit - used, 0) / rise.per_second : INFINITY;
	if (seconds < LIMIT_HORIZON_SECONDS)
		rules_report(
			subject, FINDING_NEAR_LIMIT,
			"Growing by %s a second, it will reach its cgroup's limit of %s in about "
			"%s "
			"(%s is used); raise the limit or restart it before then.",
			text_bytes((int64_t)rise.per_second).text, text_bytes(limit).text,
			text_duration(seconds).text, text_bytes(used).text);
	else if ((double)used >= NEAR_LIMIT_SHARE * (double)limit &&
		 process->footprint.resident_bytes >= used / 4)
		rules_report(
			subject, FINDING_NEAR_LIMIT,
			"Its cgroup uses %s of a limit of %s; raise the limit, or a small rise "
			"will "
			"bring the OOM killer.",
			text_bytes(used).text, text_bytes(limit).text);
}
