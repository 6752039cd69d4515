/* Stands in for the clocks, so that how far a pass gets does not depend on the machine or its load.
 * Time passes with reads alone, about as fast as it does without sanitizers. mk/census.mk has the
 * linker put these in place. */
#pragma once

#include <unistd.h>

#include "base/basics.h"

#define READ_CALL_NS (2 * MICROSECOND)
#define READ_BYTES_PER_NS 2

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
ssize_t __real_pread(int fd, void *out, size_t bytes, off_t offset);
ssize_t __wrap_pread(int fd, void *out, size_t bytes, off_t offset);
int64_t __wrap_clock_thread_cpu_ns(void);
int64_t __wrap_clock_monotonic_ns(void);

static int64_t read_clock_ns = SECOND;

ssize_t __wrap_pread(int fd, void *out, size_t bytes, off_t offset)
{
	read_clock_ns += READ_CALL_NS + (int64_t)bytes / READ_BYTES_PER_NS;
	return __real_pread(fd, out, bytes, offset);
}

int64_t __wrap_clock_thread_cpu_ns(void)
{
	return read_clock_ns;
}

int64_t __wrap_clock_monotonic_ns(void)
{
	return read_clock_ns;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
