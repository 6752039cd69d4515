#include <math.h>
#include <stdlib.h>

#include "analysis/trend.h"
#include "unit.h"

#define BASE 1000000

static double noise(double amplitude)
{
	return (drand48() - 0.5) * 2 * amplitude;
}

/* Notes `figure` once a second. Returns the seconds in which it was called rising. */
static int follow(struct trend *trend, double (*figure)(int second), int seconds)
{
	int rising = 0;
	for (int second = 1; second <= seconds; second++) {
		trend_note(trend, second * SECOND, (int64_t)figure(second));
		rising += trend_rise(trend).per_second > 0;
	}
	return rising;
}

static double noisy_leak(int second)
{
	return BASE + 5000.0 * second + noise(4000);
}

static double page_a_minute(int second)
{
	return BASE + 4096 * floor(second / 60.0);
}

static double leak_after_start_up(int second)
{
	return second < 3 ? second * 1e8 : 3e8 + 1000.0 * second;
}

static double warm_up(int second)
{
	return BASE * fmin(second, 10);
}

static double cache_that_fills(int second)
{
	return BASE * fmin(second, 25);
}

static double steady_noise(int second)
{
	(void)second;
	return BASE + noise(100000);
}

static double sawtooth(int second)
{
	return BASE * (1 + second % 9);
}

static void expect_rate(double (*figure)(int second), int seconds, double per_second)
{
	struct trend trend = {0};
	follow(&trend, figure, seconds);
	assert_in_range(trend_rise(&trend).per_second, per_second * 0.85, per_second * 1.15);
	trend_clear(&trend);
}

static void leaks_are_found_at_their_rate(void **state)
{
	(void)state;
	srand48(1);
	expect_rate(noisy_leak, 20, 5000);
	expect_rate(noisy_leak, 20000, 5000);
	expect_rate(leak_after_start_up, 25, 1000);
	expect_rate(page_a_minute, 1800, 4096 / 60.0);
}

static void healthy_figures_never_rise(void **state)
{
	(void)state;
	double (*const figures[])(int) = {warm_up, steady_noise, sawtooth};
	for (int seed = 0; seed < 20; seed++)
		EACH (figure, figures, COUNT_OF(figures)) {
			struct trend trend = {0};
			srand48(seed);
			assert_int_equal(follow(&trend, *figure, 600), 0);
			trend_clear(&trend);
		}
}

static void a_cache_stops_rising_once_it_has_filled(void **state)
{
	(void)state;
	struct trend trend = {0};
	assert_in_range(follow(&trend, cache_that_fills, 300), 8, 14);
	assert_true(trend_rise(&trend).per_second == 0);
	assert_int_equal(trend_gain(&trend, 10), 0);
	trend_clear(&trend);
}

static void a_constant_takes_no_memory_and_has_no_slope(void **state)
{
	(void)state;
	struct trend trend = {0};
	trend_note(&trend, SECOND, BASE);
	assert_true(isnan(trend_slope(&trend)));
	trend_note(&trend, 2 * SECOND, BASE);
	assert_true(trend_slope(&trend) == 0);
	assert_null(trend.history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaks_are_found_at_their_rate),
		cmocka_unit_test(healthy_figures_never_rise),
		cmocka_unit_test(a_cache_stops_rising_once_it_has_filled),
		cmocka_unit_test(a_constant_takes_no_memory_and_has_no_slope),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
