/* Processes that fork, execute, daemonise, and use a PID twice. */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "program.h"

#define BLOCKS 50

static void *blocks[BLOCKS];

FRAME static void parent_blocks(void)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(1000);
}

FRAME static void child_blocks(int count)
{
	while (count--)
		sink = malloc(300);
}

static void free_blocks(void)
{
	for (int i = 0; i < BLOCKS; i++)
		free(blocks[i]);
}

static void executed(char **arguments)
{
	ready();
	child_blocks(7);
	ready();
	_exit(0);
}

static void execute(void)
{
	execl("/proc/self/exe", "family", "executed", NULL);
	_exit(1);
}

static void fork_and_execute(char **arguments)
{
	ready();
	parent_blocks();
	if (fork() == 0) {
		ready();
		free_blocks();
		child_blocks(20);
		ready();
		execute();
	}
	wait(NULL);
	say("{}");
}

static void vfork_and_execute(char **arguments)
{
	ready();
	parent_blocks();
	if (vfork() == 0)  /* NOLINT: vfork is the point */
		execute(); /* NOLINT */
	wait(NULL);
	parent_blocks();
	say("{}");
}

static pid_t fork_as(pid_t pid)
{
	struct clone_args request = {
		.exit_signal = SIGCHLD, .set_tid = (size_t)&pid, .set_tid_size = 1};
	return (pid_t)syscall(SYS_clone3, &request, sizeof(request));
}

static void reuse_pid(char **arguments)
{
	ready();
	pid_t pid = fork();
	if (pid == 0) {
		ready();
		child_blocks(20);
		ready();
		_exit(0);
	}
	wait(NULL);
	if (fork_as(pid) == 0)
		executed(arguments);
	wait(NULL);
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

FRAME static void *serve(void *unused)
{
	child_blocks(10);
	return unused;
}

static void daemonise(char **arguments)
{
	pthread_t thread;
	ready();
	parent_blocks();
	atexit(free_blocks);
	pthread_create(&thread, NULL, idle, NULL);
	if (fork() != 0 || setsid() < 0 || fork() != 0)
		_exit(0);
	ready();
	for (int i = 0; i < 4; i++) {
		pthread_create(&thread, NULL, serve, NULL);
		pthread_join(thread, NULL);
	}
	ready();
	exit(0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{"executed", executed},	  {"fork", fork_and_execute}, {"vfork", vfork_and_execute},
		{"reuse-pid", reuse_pid}, {"daemon", daemonise},      {0},
	};
	return run_mode(modes, argc, argv);
}
