#include "collect/elf/opener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

#define MOST_HUNG_THREADS 32

struct job {
	struct opening opening;
	int fd;
	atomic_flag half_done; /* whoever sets it second cleans up an abandoned job */
};

static atomic_int hung_threads;

static int find(const struct opening *opening)
{
	if (!opening->root[0])
		return open(opening->path, O_PATH | O_CLOEXEC);
	int root = open(opening->root, O_PATH | O_CLOEXEC);
	if (root < 0)
		return root;
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	int found = (int)syscall(SYS_openat2, root, opening->path, &how, sizeof(how));
	close(root);
	return found;
}

static int open_regular(struct opening *opening)
{
	int found = find(opening);
	if (found < 0)
		return -errno;
	struct statfs filesystem;
	int fd = -ENOEXEC;
	if (!fstat(found, &opening->status) && S_ISREG(opening->status.st_mode) &&
	    !fstatfs(found, &filesystem)) {
		char path[32];
		snprintf(path, sizeof(path), "/proc/self/fd/%d", found);
		opening->on_fuse = filesystem.f_type == FUSE_SUPER_MAGIC;
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		fd = fd < 0 ? -errno : fd;
	}
	close(found);
	return fd;
}

static void *run(void *argument)
{
	struct job *job = argument;
	job->fd = open_regular(&job->opening);
	if (atomic_flag_test_and_set(&job->half_done)) {
		file_close(&job->fd);
		free(job);
		hung_threads--;
	}
	return NULL;
}

int opener_open(struct opening *opening)
{
	if (hung_threads >= MOST_HUNG_THREADS)
		return -ETIMEDOUT;
	struct job *job = memory_new(1, sizeof(*job));
	job->opening = *opening;
	pthread_t thread;
	int result = -pthread_create(&thread, NULL, run, job);
	if (result) {
		free(job);
		return result;
	}
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	if (pthread_timedjoin_np(thread, NULL, &deadline)) {
		if (!atomic_flag_test_and_set(&job->half_done)) {
			hung_threads++;
			pthread_detach(thread);
			return -ETIMEDOUT;
		}
		pthread_join(thread, NULL);
	}
	*opening = job->opening;
	result = job->fd;
	free(job);
	return result;
}
