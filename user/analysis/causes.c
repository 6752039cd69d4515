#include "analysis/causes.h"

#include <string.h>

bool causes_explains(const struct series *series, int64_t unit_bytes, struct growth growth)
{
	return growth_rate_since(series, growth.since_ns).per_second * (double)unit_bytes >=
	       growth.rate.per_second / 2;
}

const struct consumer *causes_consumer(const struct consumers *consumers, struct growth growth)
{
	EACH (consumer, consumers->entries, consumers->count) {
		/* One that grows far faster is being filled by somebody else. */
		double rate = growth_rate_since(&consumer->bytes, growth.since_ns).per_second;
		if (causes_explains(&consumer->bytes, 1, growth) &&
		    rate <= 2 * growth.rate.per_second)
			return consumer;
	}
	return NULL;
}

const char *causes_tmpfs_text(struct pool *pool, const struct consumer *mount)
{
	if (!mount)
		return "";
	if (!mount->newest_file)
		return pool_format(pool, ", in %s", mount->name);
	return pool_format(pool, ", in %s, where %s was written last", mount->name,
			   mount->newest_file);
}

void causes_date(struct finding *finding, struct growth growth, const struct snapshot *snapshot,
		 int64_t now_ns)
{
	if (!growth.growing)
		return;
	finding->since_ms = snapshot->time_ms - (now_ns - growth.since_ns) / MILLISECOND;
	finding->bytes_per_second = growth.rate.per_second;
	finding->low_bytes_per_second = growth.rate.low;
	finding->high_bytes_per_second = growth.rate.high;
}

struct finding *causes_report(struct snapshot *snapshot, struct finding **findings, size_t *count,
			      struct finding finding)
{
	struct finding *longer = pool_new(&snapshot->pool, *count + 1, sizeof(*longer));
	if (*count)
		memcpy(longer, *findings, *count * sizeof(*longer));
	longer[*count] = finding;
	*findings = longer;
	return &longer[(*count)++];
}
