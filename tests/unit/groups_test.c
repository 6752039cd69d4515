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
		struct finding leak = finding_new(FINDING_LEAK, "");
		leak.function = pool_format(pool, "f%d", pid);
		leak.bytes_per_second = 100;
		snapshot_add_finding(host->snapshot, process, leak);
		struct failure failures[] = {{"mmap", leak.function, "one cause", 1},
					     {"mmap", leak.function, "another", 2}};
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

static void series_carry_the_names_that_operators_know(void **state)
{
	struct host *host = *state;
	groups_configure(&host->groups, &(struct group_settings){true, true, 2});
	struct cgroup_info cgroup = {
		.path = "/pod", .names = {.name = "shop/cart", .namespace = "shop", .pod = "cart"}};
	host->snapshot->cgroups = &cgroup;
	host->snapshot->cgroup_count = 1;
	struct process *process = start(host, 1, "/bin/python3");
	process->service = "gunicorn";
	process->cgroup = "/pod/worker";
	scrape(host, 0);
	assert_line(host, "processes{name=\"python3\",service=\"gunicorn\",cgroup=\"/pod/"
			  "worker\",namespace=\"shop\",pod=\"cart\"} 1");
	assert_line(host, "cgroup_used_bytes{cgroup=\"/pod\",namespace=\"shop\",pod=\"cart\"} 0");
}

static void cgroups_with_findings_and_then_the_largest_get_series(void **state)
{
	struct host *host = *state;
	struct finding finding = finding_new(FINDING_NEAR_LIMIT, "");
	struct cgroup_info cgroups[] = {
		{.path = "/a", .limit_bytes = UNKNOWN, .unreclaimable_bytes = 99},
		{.path = "/a/large", .limit_bytes = UNKNOWN, .unreclaimable_bytes = 90},
		{.path = "/a-small", .limit_bytes = UNKNOWN, .unreclaimable_bytes = 2},
		{.path = "/full", .limit_bytes = 1, .findings = &finding, .finding_count = 1},
	};
	cgroups[1].part_bytes[CGROUP_SHARED] = 80;
	cgroups[1].part_bytes[CGROUP_SOCKETS] = UNKNOWN;
	host->snapshot->cgroups = cgroups;
	host->snapshot->cgroup_count = COUNT_OF(cgroups);
	scrape(host, 0);
	assert_line(host, "cgroup_findings{cgroup=\"/full\",kind=\"near-limit\"} 1");
	assert_line(host, "cgroup_part_bytes{cgroup=\"/a/large\",part=\"shared\"} 80");
	assert_line(host, "cgroups_omitted 1");
	assert_absent(host, "\"/a/large\",part=\"sockets\"");
	assert_absent(host, "cgroup=\"/a\"");
}

static void every_heap_is_exported_with_its_age(void **state)
{
	struct host *host = *state;
	struct heap heaps[] = {{.allocator = "glibc", .in_use_bytes = 5, .age_seconds = 1},
			       {.allocator = "jvm", .in_use_bytes = 70, .age_seconds = 40}};
	struct process *process = start(host, 1, "/java");
	process->heap = *heaps;
	process->heaps = heaps;
	process->heap_count = COUNT_OF(heaps);
	scrape(host, 0);
	assert_line(host, "heap_in_use_bytes{name=\"java\"} 5");
	assert_line(host, "allocator_in_use_bytes{name=\"java\",allocator=\"jvm\"} 70");
	assert_line(host, "heap_age_seconds{name=\"java\"} 40");
}

static void lost_bytes_have_a_series_only_when_they_are_known(void **state)
{
	struct host *host = *state;
	struct holder holders[] = {{.root = ROOT_GLOBAL, .bytes = 900},
				   {.root = ROOT_NONE, .bytes = 7}};
	struct process *process = start(host, 1, "/app");
	process->holders = holders;
	scrape(host, 0);
	assert_absent(host, "heap_lost_bytes{");
	process->holder_count = 2;
	scrape(host, 0);
	assert_line(host, "heap_lost_bytes{name=\"app\"} 7");
	process->holder_count = 1;
	scrape(host, 0);
	assert_line(host, "heap_lost_bytes{name=\"app\"} 0");
	snapshot_add_unavailable(host->snapshot, process, "holders.lost", "pages are swapped out");
	scrape(host, 0);
	assert_absent(host, "heap_lost_bytes{");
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
		TEST(series_carry_the_names_that_operators_know),
		TEST(cgroups_with_findings_and_then_the_largest_get_series),
		TEST(every_heap_is_exported_with_its_age),
		TEST(lost_bytes_have_a_series_only_when_they_are_known),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
