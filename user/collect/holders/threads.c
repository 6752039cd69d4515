#include "collect/holders/threads.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

/* The analyser misses that libbpf frees the skeleton. */
#ifdef __clang_analyzer__
void destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton
#endif
#include "thread_registers.skel.h"

static int load(struct thread_reader *reader)
{
	reader->object = thread_registers_bpf__open();
	if (!reader->object)
		return -errno;
	reader->object->rodata->page_bytes = getpagesize();
	int result = thread_registers_bpf__load(reader->object);
	if (!result)
		result = thread_registers_bpf__attach(reader->object);
	if (result)
		thread_reader_close(reader);
	return result;
}

/* False at the end, or with `*failure` set. */
static bool read_thread(int fd, struct thread_registers *thread, int *failure)
{
	size_t held = 0;
	while (held < sizeof(*thread)) {
		ssize_t got = read(fd, (char *)thread + held, sizeof(*thread) - held);
		/* The kernel gives up with EAGAIN after very many tasks with no output. */
		if (got < 0 && errno == EAGAIN)
			continue;
		if (got <= 0) {
			*failure = got ? -errno : 0;
			return false;
		}
		held += got;
	}
	return true;
}

int thread_reader_list(struct thread_reader *reader, uint32_t tgid,
		       struct thread_registers **threads, size_t *count)
{
	*threads = NULL;
	*count = 0;
	int result = reader->object ? 0 : load(reader);
	if (result)
		return result;
	reader->object->bss->wanted_tgid = tgid;
	int fd = bpf_iter_create(bpf_link__fd(reader->object->links.list_registers));
	if (fd < 0)
		return fd;
	for (struct thread_registers thread; !result && read_thread(fd, &thread, &result);) {
		struct thread_registers *last = APPEND(*threads, *count);
		*last = thread;
		if (thread.is_main) {
			*last = (*threads)[0];
			(*threads)[0] = thread;
		}
		result = *count > THREADS_MAX ? -E2BIG : 0;
	}
	close(fd);
	if (result) {
		free(*threads);
		*threads = NULL;
		*count = 0;
	}
	return result;
}

void thread_reader_close(struct thread_reader *reader)
{
	thread_registers_bpf__destroy(reader->object);
	reader->object = NULL;
}
