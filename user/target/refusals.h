/* Why the kernel refused a mapping call. */
#pragma once

#include <sys/types.h>

#include "base/basics.h"
#include "bpf/shared.h"

struct refusal {
	enum syscall call;
	int error;
	const __u64 *arguments;
	pid_t task; /* 0 if the process has ended */
	uint64_t mapped_bytes;
};

extern const char *const syscall_names[CALL_COUNT];

/* The kernel does not say, so this is judged from the arguments and the limits. Returns true if the
 * call was sound, and failed for want of room. */
bool refusal_explain(const struct refusal *refusal, char *out, size_t size);
