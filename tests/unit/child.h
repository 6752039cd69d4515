/* Builds and starts the programs of tests/e2e/programs, with no sanitizer in them. */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

struct child {
	pid_t pid;
	FILE *lines;
	char line[512];
};

/* `compiler` is a command with its options. */
static inline void child_build(const char *compiler, const char *source, const char *binary)
{
	char command[512];
	snprintf(command, sizeof(command),
		 "%s -O2 -D_GNU_SOURCE -pthread tests/e2e/programs/%s -o %s", compiler, source,
		 binary);
	assert_int_equal(system(command), 0);
}

static inline void child_next_line(struct child *child)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Stream): child_stop() closes it */
	assert_true(child->lines && fgets(child->line, sizeof(child->line), child->lines));
}

/* Returns once the program has said its first line. */
static inline void child_start(struct child *child, const char *binary, const char *mode,
			       long argument)
{
	int ends[2];
	char text[32];
	snprintf(text, sizeof(text), "%ld", argument);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	child->pid = fork();
	if (!child->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		execl(binary, binary, mode, text, NULL);
		_exit(127);
	}
	assert_true(child->pid > 0);
	close(ends[1]);
	child->lines = fdopen(ends[0], "r");
	child_next_line(child);
}

/* Lets the program do its next step, and reads what it says of it. */
static inline void child_go(struct child *child)
{
	assert_int_equal(write(fileno(child->lines), "\n", 1), 1);
	child_next_line(child);
}

/* A number of the last line. */
static inline int64_t child_number(const struct child *child, const char *key)
{
	const char *at = strstr(child->line, key);
	assert_non_null(at);
	return at ? strtoll(at + strlen(key) + 2, NULL, 10) : 0;
}

static inline void child_stop(struct child *child)
{
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	fclose(child->lines);
}
