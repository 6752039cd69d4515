#include "collect/elf/worker.h"

#include <errno.h>
#include <string.h>

#include "base/channel.h"
#include "base/clock.h"
#include "collect/elf/answers.h"
#include "collect/sandbox/sandbox.h"

static int start(struct worker *worker)
{
	pid_t child = sandbox_start(WORKER_NAME, &worker->channel);
	worker->pid = MAX(child, 0);
	return MIN(child, 0);
}

void worker_stop(struct worker *worker)
{
	if (worker->pid)
		sandbox_stop(worker->pid, worker->channel);
	worker->pid = 0;
}

void worker_stop_if_idle(struct worker *worker, int64_t idle_ns)
{
	if (clock_monotonic_ns() - worker->used_ns > idle_ns)
		worker_stop(worker);
}

int worker_ask(struct worker *worker, const struct elf_request *request, const int fds[2],
	       void *answer, size_t size)
{
	memset(answer, 0, size);
	int result = worker->pid ? 0 : start(worker);
	if (!result)
		result = channel_send(worker->channel, request, sizeof(*request), fds);
	if (!result) {
		ssize_t got = channel_receive(worker->channel, answer, size, NULL,
					      answer_timeout_ns(request->question));
		result = got > 0 ? 0 : got ? (int)got : -EPIPE;
	}
	if (result)
		worker_stop(worker);
	worker->used_ns = clock_monotonic_ns();
	return result;
}
