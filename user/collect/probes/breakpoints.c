#include "collect/probes/breakpoints.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "collect/kernel/debug_register.h"

/* Each thread takes about 0.1 ms to arm, so with more of them uprobes are no slower. */
#define MOST_THREADS 16

static bool arm_thread(const struct prober *prober, pid_t thread, const struct hot_points *hot,
		       struct armed *armed)
{
	EACH (point, hot->list, hot->count) {
		int fd = debug_register_open(thread, -1, DEBUG_ON_EXECUTION, point->address,
					     sizeof(long),
					     prober->programs->uprobes.breakpoint_probe);
		if (fd < 0)
			return false;
		*APPEND(armed->fds, armed->count) = fd;
	}
	return true;
}

bool breakpoints_arm(const struct prober *prober, pid_t pid, const struct hot_points *hot,
		     struct armed *armed)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	bool fits = DEBUG_REGISTERS_WORK && hot->count && hot->count <= MAX_BREAKPOINTS;
	DIR *tasks = fits ? opendir(path) : NULL;
	if (!tasks)
		return false;
	pid_t threads[MOST_THREADS + 1];
	size_t count = 0;
	for (const struct dirent *entry; count < COUNT_OF(threads) && (entry = readdir(tasks));)
		count += (threads[count] = (pid_t)strtol(entry->d_name, NULL, 10)) > 0;
	closedir(tasks);

	armed->by_hardware = count && count <= MOST_THREADS;
	EACH (thread, threads, count)
		armed->by_hardware = armed->by_hardware && arm_thread(prober, *thread, hot, armed);
	/* Last, since the target pays for each hit from then on. */
	EACH (fd, armed->fds, armed->count)
		armed->by_hardware = armed->by_hardware && !debug_register_enable(*fd, 0);
	if (!armed->by_hardware)
		prober_disarm(armed, NULL);
	return armed->by_hardware;
}
