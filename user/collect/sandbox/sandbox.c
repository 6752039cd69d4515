#include "collect/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/clock.h"
#include "collect/sandbox/filter.h"

/* Any process may signal another of its user, and many services run as nobody. This number lies
 * above the ranges that systemd, useradd and OpenShift give out. */
#define UNUSED_ID 2100000000
#define NOBODY 65534
#define LONGEST_EXIT_MS 500

pid_t sandbox_start(const char *name, int *channel)
{
	int ends[2];
	int result = channel_pair(ends);
	if (result)
		return result;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], SANDBOX_CHANNEL);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	char *const argv[] = {(char *)name, NULL}, *const environment[] = {NULL};
	pid_t child;
	result = -posix_spawn(&child, "/proc/self/exe", &actions, NULL, argv, environment);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (result) {
		close(ends[0]);
		return result;
	}
	*channel = ends[0];
	return child;
}

void sandbox_stop(pid_t child, int channel)
{
	close(channel);
	kill(child, SIGKILL);
	/* One that is stuck in a filesystem may never end. */
	for (int ms = 0; ms < LONGEST_EXIT_MS && waitpid(child, NULL, WNOHANG) == 0; ms++)
		clock_sleep_ns(MILLISECOND);
}

/* If memory runs out, the kernel should end this child rather than memwatch or a target. */
static void limit_memory(int64_t data_bytes)
{
	setrlimit(RLIMIT_DATA, &(struct rlimit){data_bytes, data_bytes});
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (fd >= 0) {
		(void)!write(fd, "1000", 4);
		close(fd);
	}
}

static bool become(uid_t id)
{
	return !setgroups(0, NULL) && !setresgid(id, id, id) && !setresuid(id, id, id);
}

static int drop_privileges(void)
{
	/* A user namespace may not have the first. Only root must stop being itself. */
	if (!become(UNUSED_ID) && !become(NOBODY) && geteuid() == 0)
		return -errno;
	cap_t none = cap_init();
	int result = !none || cap_set_proc(none) || prctl(PR_SET_DUMPABLE, 0) ? -errno : 0;
	cap_free(none);
	return result;
}

int sandbox_enter(const char *name, int64_t data_bytes)
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	prctl(PR_SET_NAME, name);
	closefrom(STDERR_FILENO + 1);
	limit_memory(data_bytes);
	int result = drop_privileges();
	return result ? result : filter_install();
}
