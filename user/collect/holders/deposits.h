/* A program may leave its only pointer to a block with epoll, which hands it back with each
 * event. */
#pragma once

#include <sys/types.h>

#include "base/basics.h"

/* Listing an epoll holds up its owner, so a process with more files than this is not asked. */
#define DEPOSITS_MAX_FILES 16384
#define DEPOSITS_MAX (4 * DEPOSITS_MAX_FILES)

/* The descriptors of a process's epolls. Free `fds`. */
struct epolls {
	int *fds;
	size_t count;
	bool is_unknown; /* it has too many files */
};

struct epolls deposits_find(pid_t task);
/* The words that they hold now. Free the array. */
uint64_t *deposits_read(const struct epolls *epolls, pid_t task, size_t *count);
