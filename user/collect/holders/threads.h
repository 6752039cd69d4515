/* Reads the registers of a process's threads, without stopping them. */
#pragma once

#include "base/basics.h"
#include "bpf/thread_registers.h"

#define THREADS_MAX 32768

/* For one thread at a time. Zeroed, it has loaded nothing yet. */
struct thread_reader {
	struct thread_registers_bpf *object;
};

/* `tgid` is the host's number. The main thread comes first; free the array. Returns 0 or a negative
 * errno, -E2BIG for more than THREADS_MAX. */
int thread_reader_list(struct thread_reader *reader, uint32_t tgid,
		       struct thread_registers **threads, size_t *count);
void thread_reader_close(struct thread_reader *reader);
