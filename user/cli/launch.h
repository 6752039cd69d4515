/* Starts the command of `memwatch -- CMD`, as the user who called sudo. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/memory.h"

struct launch {
	pid_t pid;
	int channel;
	const char *name;
	/* The executable and the libraries that it will load. */
	const char **files;
	size_t file_count;
	struct pool pool;
};

/* Forks a child that waits. Call it before signals are blocked and limits raised. */
int launch_prepare(struct launch *launch, char *const *command, struct error *error);
/* Lets the child execute the command. */
int launch_release(struct launch *launch, struct error *error);
/* Returns the command's exit status as a shell gives it, or -1 if it is running and `wait` is
 * false. A child that was never released just ends. */
int launch_finish(struct launch *launch, bool wait);
