#include "observer/start.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "observer/attention.h"
#include "observer/choice.h"
#include "observer/drain.h"
#include "observer/round.h"
#include "observer/tracing.h"

#define PF_KTHREAD 0x00200000
#define DEEPEST_DESCENT 8

static int check_pid(pid_t pid, struct error *error)
{
	char text[4096];
	if (file_read(text, sizeof(text), "/proc/%d/stat", pid) <= 0)
		return error_set(error, ESRCH,
				 "no process has PID %d; find the right one with ps or pgrep", pid);
	const char *field = strrchr(text, ')');
	for (int skipped = 0; field && skipped < 7; skipped++)
		field = strchr(field + 1, ' ');
	if (field && strtoul(field, NULL, 10) & PF_KTHREAD)
		return error_set(
			error, EINVAL,
			"PID %d is a kernel thread, which has no memory of its own; choose "
			"a user process",
			pid);
	file_read(text, sizeof(text), "/proc/%d/status", pid);
	int64_t leader = file_field(text, "Tgid:");
	if (leader != UNKNOWN && leader != pid)
		return error_set(error, EINVAL, "%d is a thread of process %d; use -p %d", pid,
				 (int)leader, (int)leader);
	return 0;
}

static void raise_limit(int resource)
{
	struct rlimit limit;
	if (!getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

static struct program_settings size_programs(const struct observer_settings *settings)
{
	bool exact = settings->exact, long_running = settings->long_running;
	return (struct program_settings){
		.watch_everything = !settings->pid_count,
		.detail_everything = settings->pid_count,
		.unpaced = exact,
		.max_processes = settings->max_processes ? settings->max_processes : 32768,
		.max_threads = 16384,
		.max_stacks = settings->max_stacks ? settings->max_stacks
			      : exact		   ? 262144
			      : long_running	   ? 16384
						   : 65536,
		.max_blocks = settings->max_blocks ? settings->max_blocks
			      : exact		   ? 2097152
			      : long_running	   ? 65536
						   : 262144,
		.max_rules = long_running ? 16384 : 65536,
		.ring_bytes = exact	     ? 16 * MIB
			      : long_running ? 2 * MIB
					     : 4 * MIB,
	};
}

static void on_identity(void *observer, struct tracked *process)
{
	choice_apply(observer, process);
	if (process->excluded)
		attention_consider(observer, process);
}

static void on_code(void *observer, struct tracked *process)
{
	attention_consider(observer, process);
}

static void describe_host(struct observer *observer)
{
	char text[256] = "";
	gethostname(text, sizeof(text) - 1);
	observer->host = memory_copy_text(text);
	if (file_read(text, sizeof(text), "/proc/sys/kernel/random/boot_id") > 0) {
		text[strcspn(text, "\n")] = '\0';
		observer->boot_id = memory_copy_text(text);
	}
	struct timespec uptime;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	observer->boot_unix_ms =
		(clock_unix_ns() - uptime.tv_sec * SECOND - uptime.tv_nsec) / MILLISECOND;
}

static int check_found(const struct observer *observer, struct error *error)
{
	EACH (pid, observer->settings.pids, observer->settings.pid_count) {
		const struct tracked *process = observer->ledger.processes;
		while (process && (pid_t)process->record.pid != *pid)
			process = process->hh.next;
		if (!process && programs_losses(&observer->ledger.programs).processes)
			continue;
		if (!process)
			return error_set(error, ESRCH,
					 "process %d has already ended; choose one that is running",
					 *pid);
	}
	return 0;
}

/* A child is adopted once its parent has been, and PIDs wrap, so one pass may not find them all. */
static int attach(struct observer *observer, const struct observer_settings *settings,
		  struct error *error)
{
	struct ledger *ledger = &observer->ledger;
	EACH (pid, settings->pids, settings->pid_count)
		bpf_map_update_elem(ledger->programs.maps.wanted, pid, &(uint8_t){1}, BPF_ANY);
	size_t found = 0;
	for (int pass = 0; pass < (settings->pid_count ? DEEPEST_DESCENT : 1); pass++) {
		round_run(observer);
		if (HASH_COUNT(ledger->processes) == found)
			break;
		found = HASH_COUNT(ledger->processes);
	}
	int result = check_found(observer, error);
	if (!result && settings->command && ledger->processes)
		tracing_expect(observer, ledger->processes, settings->command_files,
			       settings->command_file_count);
	if (!result && observer->guard.pid && observer->attended) {
		guard_sync(&observer->guard);
		clock_sleep_ns(GUARD_CAUTIOUS_START_NS);
		guard_sync(&observer->guard);
	}
	return result;
}

int start_collecting(struct observer *observer, const struct observer_settings *settings,
		     struct error *error)
{
	struct ledger *ledger = &observer->ledger;
	int result = choice_compile(&observer->choice, settings, error);
	EACH (pid, settings->pids, settings->pid_count)
		result = result ? result : check_pid(*pid, error);
	if (result)
		return result;

	raise_limit(RLIMIT_NOFILE);
	const struct program_settings sizes = size_programs(settings);
	result = programs_load(&ledger->programs, &sizes, error);
	if (result)
		return result;
	/* The kernel's types, which loading needed, would otherwise be copied into the guard. */
	malloc_trim(0);
	if (settings->exact || settings->overhead_percent || settings->long_running)
		result = guard_start(&observer->guard, &ledger->programs);
	observer->ring_bytes = sizes.ring_bytes;
	if (!result)
		result = drain_open(observer);
	if (result)
		return error_set(error, -result,
				 "cannot start (%s): raise the limits on descriptors, "
				 "memory and processes",
				 strerror(-result));

	ledger->detail_everything = sizes.detail_everything;
	ledger->most_callsites = sizes.max_stacks;
	ledger->on_identity = on_identity;
	ledger->on_code = on_code;
	ledger->context = observer;
	cgroups_start(&ledger->cgroups);
	describe_host(observer);
	return attach(observer, settings, error);
}
