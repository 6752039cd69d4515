#include "collect/elf/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/clock.h"

#define ANSWER_TIMEOUT_NS (10 * SECOND)
/* The first question about debug info may have to unpack gigabytes. */
#define DEBUG_INFO_TIMEOUT_NS (30 * SECOND)

static int start(struct worker *worker)
{
	int ends[2];
	int result = channel_pair(ends);
	if (result)
		return result;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	char *const argv[] = {WORKER_NAME, NULL}, *const environment[] = {NULL};
	result = -posix_spawn(&worker->pid, "/proc/self/exe", &actions, NULL, argv, environment);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (result) {
		close(ends[0]);
		worker->pid = 0;
	}
	worker->channel = ends[0];
	return result;
}

void worker_stop(struct worker *worker)
{
	if (!worker->pid)
		return;
	close(worker->channel);
	kill(worker->pid, SIGKILL);
	/* One that is stuck in a filesystem may never end. */
	for (int attempt = 0; attempt < 500 && waitpid(worker->pid, NULL, WNOHANG) == 0; attempt++)
		clock_sleep_ns(MILLISECOND);
	worker->pid = 0;
}

void worker_stop_if_idle(struct worker *worker, int64_t idle_ns)
{
	if (clock_monotonic_ns() - worker->used_ns > idle_ns)
		worker_stop(worker);
}

int worker_ask(struct worker *worker, const struct elf_request *request, const int fds[2],
	       void *answer, size_t size)
{
	memset(answer, 0, size);
	int result = worker->pid ? 0 : start(worker);
	if (!result)
		result = channel_send(worker->channel, request, sizeof(*request), fds);
	if (!result) {
		ssize_t got =
			channel_receive(worker->channel, answer, size, NULL,
					request->question == ASK_FRAMES ? DEBUG_INFO_TIMEOUT_NS
									: ANSWER_TIMEOUT_NS);
		result = got > 0 ? 0 : got ? (int)got : -EPIPE;
	}
	if (result)
		worker_stop(worker);
	worker->used_ns = clock_monotonic_ns();
	return result;
}
