#include "collect/probes/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/file.h"
#include "collect/kernel/syscall_hook.h"
#include "collect/probes/outbox.h"

#define SYNC_TIMEOUT_NS (60 * SECOND)

/* A fork alone would keep a copy of all that memwatch holds, such as the daemon's keys. The guard
 * is out of the terminal's reach, and takes no signal. */
static int spawn(pid_t *pid, const struct programs *programs, int channel)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	struct descriptors needed = programs_for_guard(programs);
	EACH (fd, needed.fds, needed.count)
		posix_spawn_file_actions_adddup2(&actions, *fd, *fd);

	sigset_t all;
	sigfillset(&all);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	char *const argv[] = {GUARD_NAME, NULL};
	int result = -posix_spawn(pid, "/proc/self/exe", &actions, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return result;
}

int guard_start(struct guard *guard, struct programs *programs)
{
	int ends[2];
	pid_t pid = 0;
	*guard = (struct guard){.channel = -1};
	int result = channel_pair(ends);
	if (result)
		return result;
	result = channel_send(ends[0], programs, sizeof(*programs), NULL);
	if (!result)
		result = spawn(&pid, programs, ends[1]);
	close(ends[1]);
	if (result) {
		close(ends[0]);
		return result;
	}
	*guard = (struct guard){.pid = pid, .channel = ends[0]};
	if (!(guard->outbox = outbox_start(guard->channel))) {
		result = -errno;
		guard_stop(guard);
		return result;
	}
	syscall_hook_close(programs);
	return 0;
}

void guard_stop(struct guard *guard)
{
	if (!guard->pid)
		return;
	shutdown(guard->channel, SHUT_RDWR);
	if (guard->outbox)
		outbox_stop(guard->outbox);
	file_close(&guard->channel);
	waitpid(guard->pid, NULL, 0);
	guard->pid = 0;
}

static int post(const struct guard *guard, const struct guard_message *message, size_t size, int fd)
{
	return guard->pid ? outbox_post(guard->outbox, message, size, fd) : -EPIPE;
}

#define SEND(guard, message, member, fd)                                                           \
	post(guard, &(message), offsetof(struct guard_message, member) + sizeof((message).member), \
	     fd)

int guard_send_file(const struct guard *guard, uint64_t id, int fd, const struct plan *plan)
{
	const struct guard_message message = {GUARD_FILE, .file = {id, *plan}};
	return SEND(guard, message, file, fd);
}

int guard_trace(const struct guard *guard, const struct trace_order *order)
{
	const struct guard_message message = {GUARD_TRACE, .trace = *order};
	return SEND(guard, message, trace, -1);
}

int guard_release(const struct guard *guard, uint64_t unique_id)
{
	const struct guard_message message = {GUARD_RELEASE, .released_unique_id = unique_id};
	return SEND(guard, message, released_unique_id, -1);
}

int guard_sync(struct guard *guard)
{
	const struct guard_message message = {.kind = GUARD_SYNC};
	int result = SEND(guard, message, kind, -1);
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
