/* One thread's hardware breakpoint or watchpoint, which runs a BPF program at each hit. It goes
 * when its descriptor is closed. */
#pragma once

#include <sys/types.h>

#include "base/basics.h"

/* On arm64 the kernel steps over the instruction that hit only for its own handlers. */
#ifdef __x86_64__
#define DEBUG_REGISTERS_WORK true
#else
#define DEBUG_REGISTERS_WORK false
#endif

enum debug_trigger {
	DEBUG_ON_EXECUTION,
	DEBUG_ON_ACCESS,
	DEBUG_ON_WRITE,
};

/* It is off at first. `clock` is -1, or one that must be on for it to be on. Returns its
 * descriptor, or a negative errno. */
int debug_register_open(pid_t thread, int clock, enum debug_trigger trigger, uint64_t address,
			uint64_t bytes, int program);
/* Like that, but it hits each time the thread has run for `period_ns`, in the kernel too. */
int debug_register_open_clock(pid_t thread, uint64_t period_ns, int program);
/* Unless `more_hits` is 0, the kernel turns it off again after all the hits that it has been
 * given. */
int debug_register_enable(int fd, int more_hits);
