#include "analysis/trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LEVELS 4
#define LEVEL_STEP_BITS 3
#define POINTS 32
/* Start-up and warm-up look like leaks for a while. */
#define FEWEST_FINE_POINTS 15
#define FEWEST_COARSE_POINTS 8
#define SEGMENTS 5
#define SLOPE_POINTS 10

/* Each point is the lowest figure of its period, so that short-lived bursts leave no trace. */
struct trend_history {
	int64_t began_ns;
	struct level {
		int64_t points[POINTS], lowest;
		int64_t done; /* periods that have ended */
	} levels[LEVELS];
	int64_t first_value;
	struct rise rise;
};

static int64_t period_seconds(int level)
{
	return 1LL << (LEVEL_STEP_BITS * level);
}

/* Copies the level's points, oldest first. */
static int points_of(const struct level *level, double *points)
{
	int count = (int)MIN(level->done, POINTS);
	for (int i = 0; i < count; i++)
		points[i] = (double)level->points[(level->done - count + i) % POINTS];
	return count;
}

static double fitted_slope(const double *points, int count)
{
	double middle = (count - 1) / 2.0, covariance = 0, variance = 0;
	for (int i = 0; i < count; i++) {
		covariance += (i - middle) * (points[i] - points[0]);
		variance += (i - middle) * (i - middle);
	}
	return covariance / variance;
}

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

/* Each fifth of the time lies above the last, and the latest step is no mere tail. */
static bool floors_rise(const double *points, int count)
{
	double floors[SEGMENTS], steps[SEGMENTS - 1];
	for (int segment = 0; segment < SEGMENTS; segment++) {
		floors[segment] = INFINITY;
		for (int i = segment * count / SEGMENTS; i < (segment + 1) * count / SEGMENTS; i++)
			floors[segment] = fmin(floors[segment], points[i]);
		if (segment)
			steps[segment - 1] = floors[segment] - floors[segment - 1];
	}
	double latest = steps[SEGMENTS - 2];
	qsort(steps, SEGMENTS - 1, sizeof(*steps), ascending);
	double typical = steps[SEGMENTS - 3];
	return steps[0] > 0 && steps[0] >= typical / 8 && latest >= typical / 3;
}

/* It has risen far more than it ever fell back, and new highs still come as they did. */
static bool keeps_rising(const double *points, int count)
{
	double high = points[0], deepest_fall = 0;
	int wait = 0, longest_wait = 0;
	for (int i = 1; i < count; i++) {
		deepest_fall = fmax(deepest_fall, high - points[i]);
		if (points[i] > high)
			longest_wait = MAX(longest_wait, wait);
		wait = points[i] > high ? 0 : wait + 1;
		high = fmax(high, points[i]);
	}
	double gain = points[count - 1] - points[count / SEGMENTS];
	return gain >= 4 * deepest_fall && wait <= 2 * longest_wait + 1;
}

/* The finest level that rises gives the rate; the coarsest, how long it has lasted. */
static struct rise find_rise(const struct trend_history *history)
{
	struct rise rise = {0};
	for (int level = 0; level < LEVELS; level++) {
		double points[POINTS];
		int count = points_of(&history->levels[level], points), skipped = count / SEGMENTS;
		if (count < (level ? FEWEST_COARSE_POINTS : FEWEST_FINE_POINTS) ||
		    !keeps_rising(points, count) || !floors_rise(points, count))
			continue;
		double period = (double)period_seconds(level);
		if (!rise.per_second)
			rise.per_second =
				fmax(fitted_slope(points + skipped, count - skipped), 0) / period;
		rise.seconds = count * period;
	}
	return rise;
}

/* Ends the periods that have passed. The figure is taken to have held until now. */
static bool advance(struct level *level, int64_t periods, int64_t held, int64_t value)
{
	bool ended = periods > level->done;
	level->done = MAX(level->done, periods - POINTS - 1);
	for (; level->done < periods; level->done++) {
		level->points[level->done % POINTS] = level->lowest;
		level->lowest = held;
	}
	level->lowest = ended ? value : MIN(level->lowest, value);
	return ended;
}

void trend_note(struct trend *trend, int64_t now_ns, int64_t value)
{
	struct trend_history *history = trend->history;
	if (!history && trend->noted_ns && value != trend->value) {
		history = trend->history = memory_new(1, sizeof(*history));
		/* Notes come about once a second: keep them clear of the periods' edges. */
		history->began_ns = MAX(trend->noted_ns, now_ns - SECOND) - SECOND / 2;
		history->first_value = trend->value;
		EACH (level, history->levels, LEVELS)
			level->lowest = trend->value;
	}
	if (history) {
		int64_t seconds = (now_ns - history->began_ns) / SECOND;
		bool ended = false;
		for (int level = 0; level < LEVELS; level++)
			ended |= advance(&history->levels[level], seconds / period_seconds(level),
					 trend->value, value);
		if (ended)
			history->rise = find_rise(history);
	}
	trend->is_known = trend->noted_ns != 0;
	trend->value = value;
	trend->noted_ns = now_ns;
}

void trend_clear(struct trend *trend)
{
	free(trend->history);
	*trend = (struct trend){0};
}

struct rise trend_rise(const struct trend *trend)
{
	return trend->history ? trend->history->rise : (struct rise){0};
}

/* The fine points, then the figure of the period that is under way. */
static int recent_points(const struct trend *trend, double *points)
{
	int count = points_of(trend->history->levels, points);
	points[count] = (double)trend->history->levels[0].lowest;
	return count + 1;
}

bool trend_is_climbing(const struct trend *trend)
{
	if (!trend->history)
		return false;
	double points[POINTS + 1];
	int count = recent_points(trend, points), highs = 0, latest = 0;
	double high = points[0];
	for (int i = 1; i < count; i++)
		if (points[i] > high) {
			high = points[i];
			highs++;
			latest = i;
		}
	return highs >= 3 && count - latest <= SLOPE_POINTS / 2;
}

double trend_slope(const struct trend *trend)
{
	if (!trend->history)
		return trend->is_known ? 0 : NAN;
	double points[POINTS + 1];
	int count = recent_points(trend, points), used = MIN(count, SLOPE_POINTS);
	return used < 2 ? NAN : fitted_slope(points + count - used, used);
}

int64_t trend_gain(const struct trend *trend, double seconds)
{
	if (!trend->history)
		return 0;
	for (int index = 0; index < LEVELS; index++) {
		const struct level *level = &trend->history->levels[index];
		int64_t back = MAX((int64_t)(seconds / (double)period_seconds(index)), 1);
		if (back <= MIN(level->done, POINTS))
			return trend->value - level->points[(level->done - back) % POINTS];
	}
	return trend->value - trend->history->first_value;
}
