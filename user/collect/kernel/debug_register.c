#include "collect/kernel/debug_register.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_event(struct perf_event_attr attributes, pid_t thread, int leader, int program)
{
	attributes.size = sizeof(attributes);
	attributes.disabled = true;
	int fd = (int)syscall(SYS_perf_event_open, &attributes, thread, -1, leader,
			      PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (!ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
		return fd;
	int result = -errno;
	close(fd);
	return result;
}

int debug_register_open(pid_t thread, int clock, enum debug_trigger trigger, uint64_t address,
			uint64_t bytes, int program)
{
	static const uint32_t types[] = {[DEBUG_ON_EXECUTION] = HW_BREAKPOINT_X,
					 [DEBUG_ON_ACCESS] = HW_BREAKPOINT_RW,
					 [DEBUG_ON_WRITE] = HW_BREAKPOINT_W};
	const struct perf_event_attr attributes = {.type = PERF_TYPE_BREAKPOINT,
						   .bp_type = types[trigger],
						   .bp_addr = address,
						   .bp_len = bytes,
						   .sample_period = 1,
						   .exclude_kernel = true};
	return open_event(attributes, thread, clock, program);
}

int debug_register_open_clock(pid_t thread, uint64_t period_ns, int program)
{
	const struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
						   .config = PERF_COUNT_SW_CPU_CLOCK,
						   .sample_period = period_ns};
	return open_event(attributes, thread, -1, program);
}

int debug_register_enable(int fd, int more_hits)
{
	return ioctl(fd, more_hits ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE, more_hits)
		       ? -errno
		       : 0;
}
