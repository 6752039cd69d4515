/* The worker is an unprivileged child that reads the target's ELF and DWARF files, which may be
 * malformed or on a mount that hangs. It is started when needed, and replaced if it fails. */
#pragma once

#include <sys/types.h>

#include "collect/elf/protocol.h"

/* memwatch becomes the worker when it is run under this name. */
#define WORKER_NAME "mw-worker"

/* For one thread at a time. Zeroed, it is not running. */
struct worker {
	pid_t pid;
	int channel;
	int64_t used_ns;
};

/* `answer` is zeroed first. Its text may be unterminated, and its counts too large. */
int worker_ask(struct worker *worker, const struct elf_request *request, const int fds[2],
	       void *answer, size_t size);
/* An idle worker only holds memory and files. */
void worker_stop_if_idle(struct worker *worker, int64_t idle_ns);
void worker_stop(struct worker *worker);

/* The worker's own side. Returns its exit status. */
int worker_main(void);
