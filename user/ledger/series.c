#include "ledger/series.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* Any span that ends now keeps at least this many periods: enough to tell a line from a curve. */
#define PERIODS_PER_AGE 16
/* Long enough to see a daily cycle repeat. */
#define LONGEST_AGE_NS (4 * 24 * 3600 * SECOND)
#define THIN_EVERY 16

/* Periods are powers of two, so each lies wholly within the one that later replaces it. */
static int64_t period_at(int64_t age_ns)
{
	int64_t period_ns = SECOND / 2;
	while (2 * period_ns * PERIODS_PER_AGE <= age_ns)
		period_ns *= 2;
	return period_ns;
}

/* The first reading stays as it is: it says when the history began. */
static void thin(struct series *series, int64_t now_ns)
{
	struct reading *readings = series->readings;
	size_t kept = 0;
	EACH (reading, readings, series->count) {
		int64_t period_ns = period_at(now_ns - reading->time_ns);
		if (kept == 1 && now_ns - reading->time_ns > LONGEST_AGE_NS)
			readings[0] = *reading;
		else if (kept < 2 ||
			 reading->time_ns / period_ns != readings[kept - 1].time_ns / period_ns)
			readings[kept++] = *reading;
		else if (reading->value < readings[kept - 1].value)
			readings[kept - 1] = *reading;
	}
	series->count = kept;
}

void series_add(struct series *series, int64_t time_ns, int64_t value)
{
	size_t count = series->count;
	struct reading *readings = series->readings;
	if (value == UNKNOWN || (count && time_ns <= readings[count - 1].time_ns))
		return;
	/* A flat stretch needs only its ends. */
	if (count >= 2 && value == readings[count - 1].value &&
	    value == readings[count - 2].value) {
		readings[count - 1].time_ns = time_ns;
		return;
	}
	if (count && count % THIN_EVERY == 0)
		thin(series, time_ns);
	*APPEND(series->readings, series->count) = (struct reading){time_ns, value};
}

void series_clear(struct series *series)
{
	free(series->readings);
	*series = (struct series){0};
}

int64_t series_latest(const struct series *series)
{
	return series->count ? series->readings[series->count - 1].value : UNKNOWN;
}

double series_at(const struct series *series, int64_t time_ns)
{
	if (!series->count)
		return NAN;
	const struct reading *before = &series->readings[series->count - 1], *after = before;
	while (before > series->readings && before->time_ns > time_ns)
		after = before--;
	if (before == after || before->time_ns >= time_ns)
		return (double)before->value;
	return (double)before->value + ((double)after->value - (double)before->value) *
					       (double)(time_ns - before->time_ns) /
					       (double)(after->time_ns - before->time_ns);
}
