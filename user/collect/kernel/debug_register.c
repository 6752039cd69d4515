#include "collect/kernel/debug_register.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int debug_register_open(pid_t thread, enum debug_trigger trigger, uint64_t address, uint64_t bytes,
			int program)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.bp_type = trigger == DEBUG_ON_EXECUTION ? HW_BREAKPOINT_X : HW_BREAKPOINT_RW,
		.bp_addr = address,
		.bp_len = bytes,
		.sample_period = 1,
		.disabled = true,
		.exclude_kernel = true};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1,
			      PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (!ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
		return fd;
	int result = -errno;
	close(fd);
	return result;
}

int debug_register_enable(int fd, int more_hits)
{
	return ioctl(fd, more_hits ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE, more_hits)
		       ? -errno
		       : 0;
}
