#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "output/daemon/metrics.h"

struct host {
	struct groups groups;
	struct snapshot *snapshot;
	struct process processes[64];
	char *page;
};

static int set_up(void **state)
{
	struct host *host = *state = memory_new(1, sizeof(*host));
	host->snapshot = snapshot_new();
	host->snapshot->processes = host->processes;
	groups_configure(&host->groups, &(struct group_settings){true, false, 2});
	return 0;
}

static int tear_down(void **state)
{
	struct host *host = *state;
	groups_free(&host->groups);
	snapshot_free(host->snapshot);
	free(host->page);
	free(host);
	return 0;
}

static struct process *start(struct host *host, int pid, const char *executable)
{
	struct process *process = &host->processes[host->snapshot->process_count++];
	snapshot_init_process(process);
	process->pid = pid;
	process->executable = executable;
	return process;
}

static void scrape(struct host *host, int64_t now_ns)
{
	groups_update(&host->groups, host->snapshot, now_ns);
	free(host->page);
	size_t length;
	FILE *out = open_memstream(&host->page, &length);
	metrics_write(out, &host->groups, host->snapshot, &(struct daemon_status){0});
	fclose(out);
}

#define assert_line(host, line) assert_non_null(strstr((host)->page, "\nmemwatch_" line "\n"))
#define assert_absent(host, text) assert_null(strstr((host)->page, text))

static void counts_follow_exec_and_a_reused_pid(void **state)
{
	struct host *host = *state;
	struct process *process = start(host, 7, "/bin/sh");
	process->syscalls.mmap = 5;
	scrape(host, 0);
	process->executable = "/bin/app (deleted)";
	process->syscalls.mmap = 8;
	scrape(host, 0);
	process->started_ms = 1000;
	process->syscalls.mmap = 20;
	scrape(host, 0);
	assert_line(host, "syscalls_total{name=\"sh\",call=\"mmap\"} 5");
	assert_line(host, "syscalls_total{name=\"app\",call=\"mmap\"} 23");
	assert_absent(host, "call=\"brk\"");
	assert_absent(host, "memwatch_resident_bytes{");
}

static void ended_groups_expire_and_make_room(void **state)
{
	struct host *host = *state;
	start(host, 1, "/small")->footprint.resident_bytes = 1;
	start(host, 2, "/large")->footprint.resident_bytes = 3;
	struct process *victim = start(host, 3, "/victim");
	victim->footprint.resident_bytes = 2;
	victim->state = PROCESS_OOM_KILLED;
	host->processes[0].syscalls.brk = 4;
	scrape(host, 0);
	host->snapshot->process_count--;
	scrape(host, GROUP_EXPIRY_NS);
	assert_line(host, "oom_kills_total{name=\"victim\"} 1");
	assert_line(host, "processes{name=\"victim\"} 0");
	assert_line(host, "processes{name=\"(other)\"} 1");

	scrape(host, GROUP_EXPIRY_NS + 1);
	host->processes[0].syscalls.brk = 5;
	scrape(host, GROUP_EXPIRY_NS + 2);
	assert_absent(host, "victim");
	assert_line(host, "syscalls_total{name=\"(other)\",call=\"brk\"} 4");
	assert_line(host, "syscalls_total{name=\"small\",call=\"brk\"} 1");

	groups_configure(&host->groups, &(struct group_settings){true, false, 1});
	scrape(host, GROUP_EXPIRY_NS + 3);
	assert_absent(host, "small");
	assert_line(host, "syscalls_total{name=\"(other)\",call=\"brk\"} 4");
}

static void leaks_and_failures_have_a_bounded_number_of_series(void **state)
{
	struct host *host = *state;
	struct pool *pool = &host->snapshot->pool;
	for (int pid = 1; pid <= SUMS_MAX_ENTRIES + 10; pid++) {
		struct process *process = start(host, pid, "/app");
		struct frame frame = {.function = pool_format(pool, "f%d", pid)};
		struct site site = {.frames = pool_copy(pool, &frame, 1, sizeof(frame)),
				    .frame_count = 1,
				    .suspect = true,
				    .growth_bytes_per_second = 100};
		struct failure failures[] = {{"mmap", frame.function, "one cause", 1},
					     {"mmap", frame.function, "another", 2}};
		process->sites = pool_copy(pool, &site, 1, sizeof(site));
		process->site_count = 1;
		process->failures = pool_copy(pool, failures, 2, sizeof(*failures));
		process->failure_count = 2;
	}
	scrape(host, 0);
	scrape(host, 0);
	assert_line(host, "leak_bytes_per_second{name=\"app\",function=\"(other)\"} 1000");
	assert_line(host,
		    "syscall_failures_total{name=\"app\",call=\"(other)\",errno=\"(other)\"} 30");
}

static void names_that_are_cut_alike_share_a_series(void **state)
{
	struct host *host = *state;
	groups_configure(&host->groups, &(struct group_settings){true, true, 2});
	char names[2][1000] = {0};
	for (int i = 0; i < 2; i++) {
		memset(names[i], '"', 900 + i);
		start(host, i + 1, names[i])->cgroup = names[i];
	}
	scrape(host, 0);
	assert_line(host, "groups 1");
}

static void the_limit_with_the_least_room_stands_for_the_group(void **state)
{
	struct host *host = *state;
	static const int64_t limits[][2] = {{UNKNOWN, UNKNOWN}, {100, 10}, {900, 890}, {50, 1}};
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		struct process *process = start(host, (int)i + 1, "/app");
		process->limit_bytes = limits[i][0];
		process->limit_used_bytes = limits[i][1];
	}
	scrape(host, 0);
	assert_line(host, "limit_bytes{name=\"app\"} 900");
	assert_line(host, "limit_used_bytes{name=\"app\"} 890");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(counts_follow_exec_and_a_reused_pid),
		TEST(ended_groups_expire_and_make_room),
		TEST(leaks_and_failures_have_a_bounded_number_of_series),
		TEST(names_that_are_cut_alike_share_a_series),
		TEST(the_limit_with_the_least_room_stands_for_the_group),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
