#include "collect/probes/guard.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "collect/probes/calibrate.h"
#include "collect/probes/governor.h"

#define SYNC_TIMEOUT_NS (60 * SECOND)

/* Leaves the terminal's reach, and lets go of what readers of memwatch's output wait on. */
static void detach(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "mw-guard");
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
}

/* A window lasts until the guard gets a CPU. */
static void take_priority(void)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}))
		setpriority(PRIO_PROCESS, 0, -20);
}

static int take_alarm(void *governor, void *alarm, size_t size)
{
	(void)size;
	governor_alarm(governor, alarm);
	return 0;
}

/* False once memwatch has gone. */
static bool take_message(struct governor *governor, int channel)
{
	static struct guard_message message;
	int fds[CHANNEL_MAX_FDS];
	if (channel_receive(channel, &message, sizeof(message), fds, 0) <= 0)
		return false;
	switch (message.kind) {
	case GUARD_FILE:
		probe_files_add(&governor->prober, message.file.id, fds[0], &message.file.plan);
		break;
	case GUARD_TRACE:
		governor_trace(governor, &message.trace);
		break;
	case GUARD_RELEASE:
		governor_release(governor, message.released_unique_id);
		break;
	case GUARD_SYNC:
		channel_send(channel, &governor->costs, sizeof(governor->costs), NULL);
		break;
	}
	return true;
}

static _Noreturn void run_guard(const struct programs *programs, int channel)
{
	static struct governor governor;
	detach();
	prober_start(&governor.prober, programs);
	governor.costs = calibrate(&governor.prober);
	take_priority();

	struct ring_buffer *alarms =
		ring_buffer__new(programs->maps.alarms, take_alarm, &governor, NULL);
	if (!alarms)
		governor.costs.error = errno;
	int cues = cues_open();
	struct pollfd sources[] = {{.fd = channel, .events = POLLIN},
				   {.fd = cues, .events = POLLIN},
				   {.fd = alarms ? programs->maps.alarms : -1, .events = POLLIN}};
	for (bool running = true; running;) {
		int64_t wait_ns = governor_run_timers(&governor) - clock_monotonic_ns();
		wait_ns = MAX(wait_ns, 0);
		ppoll(sources, COUNT_OF(sources),
		      &(struct timespec){wait_ns / SECOND, wait_ns % SECOND}, NULL);
		if (alarms)
			ring_buffer__consume(alarms);
		for (int slot; sources[1].revents && (slot = cues_take(cues)) >= 0;)
			governor_cue(&governor, slot);
		if (sources[0].revents)
			running = take_message(&governor, channel);
	}
	governor_release_all(&governor);
	prober_finish(&governor.prober);
	_exit(0);
}

int guard_start(struct guard *guard, const struct programs *programs)
{
	int ends[2];
	*guard = (struct guard){.channel = -1};
	int result = channel_pair(ends);
	if (result)
		return result;
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		run_guard(programs, ends[1]);
	}
	result = pid < 0 ? -errno : 0;
	close(ends[1]);
	if (result)
		close(ends[0]);
	else
		*guard = (struct guard){.pid = pid, .channel = ends[0]};
	return result;
}

void guard_stop(struct guard *guard)
{
	if (!guard->pid)
		return;
	file_close(&guard->channel);
	waitpid(guard->pid, NULL, 0);
	guard->pid = 0;
}

#define SEND(guard, message, member, fds)          \
	channel_send((guard)->channel, &(message), \
		     offsetof(struct guard_message, member) + sizeof((message).member), fds)

int guard_send_file(const struct guard *guard, uint64_t id, int fd, const struct plan *plan)
{
	const struct guard_message message = {GUARD_FILE, .file = {id, *plan}};
	const int fds[CHANNEL_MAX_FDS] = {fd, -1};
	return SEND(guard, message, file, fds);
}

int guard_trace(const struct guard *guard, const struct trace_order *order)
{
	const struct guard_message message = {GUARD_TRACE, .trace = *order};
	return SEND(guard, message, trace, NULL);
}

int guard_release(const struct guard *guard, uint64_t unique_id)
{
	const struct guard_message message = {GUARD_RELEASE, .released_unique_id = unique_id};
	return SEND(guard, message, released_unique_id, NULL);
}

int guard_sync(struct guard *guard)
{
	const struct guard_message message = {.kind = GUARD_SYNC};
	int result = SEND(guard, message, kind, NULL);
	if (result)
		return result;
	ssize_t size = channel_receive(guard->channel, &guard->costs, sizeof(guard->costs), NULL,
				       SYNC_TIMEOUT_NS);
	return size > 0 ? 0 : size ? (int)size : -EPIPE;
}

bool guard_is_alive(const struct guard *guard)
{
	struct pollfd channel = {.fd = guard->channel};
	return guard->pid && poll(&channel, 1, 0) <= 0;
}
