/* The census against the real allocator, with mallinfo2 as the truth. */
#include <errno.h>
#include <math.h>

#include "child.h"
#include "collect/census/census.h"

#define HEAPS "build/unit/heaps"
#define AMPLE_NS (60 * SECOND)

static struct child child;
static struct census *census;

static int build(void **state)
{
	(void)state;
	child_build("gcc", "heaps.c", HEAPS);
	return 0;
}

static int stop(void **state)
{
	(void)state;
	if (census)
		child_stop(&child);
	census_free(census);
	census = NULL;
	return 0;
}

static void start_binary(const char *binary, const char *mode, long argument)
{
	stop(NULL);
	child_start(&child, binary, mode, argument);
	census = census_new();
}

static void start(const char *mode, long argument)
{
	start_binary(HEAPS, mode, argument);
}

static const struct census_result *take(int64_t cpu_ns)
{
	struct census_request request = {.task = child.pid, .glibc = true, .pass_cpu_ns = cpu_ns};
	assert_int_equal(census_take(census, &request), 0);
	return census_result(census);
}

static void assert_near(double value, double truth, double share)
{
	if (fabs(value - truth) > share * truth)
		fail_msg("%.0f is not within %g%% of %.0f", value, 100 * share, truth);
}

static const struct census_result *take_exact(void)
{
	const struct census_result *result = take(AMPLE_NS);
	assert_null(result->unavailable);
	assert_false(result->estimated);
	assert_int_equal(result->in_use_bytes, child_number(&child, "in_use"));
	assert_int_equal(result->free_bytes, child_number(&child, "free"));
	return result;
}

static void random_heaps_are_counted_exactly(void **state)
{
	(void)state;
	const char *seeds = getenv("CENSUS_SEEDS");
	for (long seed = 0; seed < (seeds ? strtol(seeds, NULL, 10) : 16); seed++) {
		print_message("seed %ld\n", seed);
		start("random", seed);
		take_exact();
		child_go(&child);
		take_exact();
	}
}

static void odd_heaps_are_counted_exactly(void **state)
{
	(void)state;
	static const char *const modes[] = {"idle",	  "blocked_brk", "foreign_sbrk",
					    "many_heaps", "mmapped",	 "misleading"};
	EACH (mode, modes, COUNT_OF(modes)) {
		print_message("%s\n", *mode);
		start(*mode, 0);
		take_exact();
	}
}

static void a_stripped_static_binary_needs_no_symbols(void **state)
{
	(void)state;
	child_build("gcc -static -s", "heaps.c", HEAPS "-static");
	start_binary(HEAPS "-static", "random", 1);
	take_exact();
}

static void a_sample_is_marked_and_close(void **state)
{
	(void)state;
	for (long mebibytes = 500; mebibytes <= 700; mebibytes += 100) {
		start("large", mebibytes);
		const struct census_result *result = take(60 * MILLISECOND);
		double truth = (double)child_number(&child, "in_use");
		assert_true(result->estimated);
		assert_near((double)result->in_use_bytes, truth, 0.08);
		assert_in_range(result->error_bytes, 1, truth * 0.08);
		assert_true(result->smaps_skipped);
		assert_int_equal(result->proportional_bytes, UNKNOWN);
		assert_near((double)result->breakdown.heap_in_use_bytes, truth, 0.08);
	}
}

static void a_fastbin_too_long_to_follow_is_sampled(void **state)
{
	(void)state;
	start("fastbin", 0);
	const struct census_result *result = take(150 * MILLISECOND);
	assert_true(result->estimated);
	assert_near((double)result->free_bytes, (double)child_number(&child, "free"), 0.15);
}

static void resident_memory_is_told_apart(void **state)
{
	(void)state;
	start("mmapped", 0);
	const struct census_result *result = take_exact();
	assert_near((double)result->breakdown.heap_in_use_bytes, 10 * MIB, 0.05);
	assert_near((double)result->breakdown.mappings_bytes, 40 * MIB, 0.02);
	assert_int_equal(result->sizes[0].size_bytes, MIB + getpagesize());
	assert_int_equal(result->sizes[0].blocks, 40);
	assert_in_range(result->proportional_bytes, 50 * MIB, 53 * MIB);
	start("stacks", 0);
	assert_near((double)take_exact()->breakdown.stacks_bytes, 20 * MIB, 0.02);
}

static void damage_is_marked_or_unknown(void **state)
{
	(void)state;
	start("damaged", 1000);
	double truth = (double)child_number(&child, "in_use");
	child_go(&child);
	assert_true(take(AMPLE_NS)->estimated);
	assert_near((double)census_result(census)->in_use_bytes, truth, 0.01);

	start("damaged", 1);
	child_go(&child);
	assert_non_null(take(AMPLE_NS)->unavailable);
	assert_int_equal(census_result(census)->in_use_bytes, UNKNOWN);
	assert_int_equal(census_result(census)->breakdown.mappings_bytes, UNKNOWN);
}

static bool refuse(void *context)
{
	(void)context;
	return false;
}

static void a_failed_pass_leaves_the_last_result(void **state)
{
	(void)state;
	start("many_heaps", 0);
	assert_null(census_result(census));
	take_exact();
	struct census_request request = {
		.task = child.pid, .glibc = true, .pass_cpu_ns = AMPLE_NS, .breathe = refuse};
	assert_int_equal(census_take(census, &request), -ECANCELED);

	kill(child.pid, SIGKILL);
	waitid(P_PID, child.pid, &(siginfo_t){0}, WEXITED | WNOWAIT);
	assert_int_equal(census_take(census, &request), -ESRCH);
	assert_int_equal(census_result(census)->in_use_bytes, child_number(&child, "in_use"));
}

static void blocks_are_told_from_freed_ones(void **state)
{
	(void)state;
	struct pages pages;
	int freed = 0, noticed = 0;
	start("blocks", 0);
	assert_int_equal(pages_open(&pages, child.pid), 0);
	for (; strstr(child.line, "address"); child_next_line(&child)) {
		enum census_block block = census_check_block(
			&pages, child_number(&child, "address"), child_number(&child, "bytes"));
		if (child_number(&child, "live")) {
			assert_int_equal(block, CENSUS_BLOCK_IN_USE);
		} else {
			freed++;
			noticed += block == CENSUS_BLOCK_FREED;
		}
	}
	/* The last block of a fastbin looks like one that was never written to. */
	assert_in_range(noticed, MAX(freed - 10, 300), freed);
	pages_close(&pages);
}

#define TEST(name) cmocka_unit_test_teardown(name, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(random_heaps_are_counted_exactly),
		TEST(odd_heaps_are_counted_exactly),
		TEST(a_stripped_static_binary_needs_no_symbols),
		TEST(a_sample_is_marked_and_close),
		TEST(a_fastbin_too_long_to_follow_is_sampled),
		TEST(resident_memory_is_told_apart),
		TEST(damage_is_marked_or_unknown),
		TEST(a_failed_pass_leaves_the_last_result),
		TEST(blocks_are_told_from_freed_ones),
	};
	return cmocka_run_group_tests(tests, build, NULL);
}
