#include "collect/elf/worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "collect/elf/answers.h"
#include "collect/sandbox/sandbox.h"

#define LOOK_EVERY_NS (250 * MILLISECOND)
/* A disk that is merely busy lets it run a little within this time. */
#define STUCK_AFTER_NS (2 * SECOND)

struct progress {
	int64_t cpu_ns, seen_ns;
};

static int start(struct worker *worker)
{
	pid_t child = sandbox_start(WORKER_NAME, &worker->channel);
	if (child < 0)
		return child;
	worker->pid = child;
	worker->message = memory_resize(NULL, 1, sizeof(*worker->message));
	return 0;
}

void worker_stop(struct worker *worker)
{
	if (!worker->pid)
		return;
	sandbox_stop(atomic_exchange(&worker->pid, 0), worker->channel);
	free(worker->message);
}

void worker_stop_if_idle(struct worker *worker, int64_t idle_ns)
{
	if (clock_monotonic_ns() - worker->used_ns > idle_ns)
		worker_stop(worker);
}

/* The letter that ps shows. The worker's name has no parenthesis. */
static char state_of(pid_t pid)
{
	char stat[128];
	file_read(stat, sizeof(stat), "/proc/%d/stat", pid);
	const char *name_end = strchr(stat, ')');
	return name_end && name_end[1] ? name_end[2] : '?';
}

static int check_progress(const struct worker *worker, struct progress *progress)
{
	int64_t now = clock_monotonic_ns(), cpu_ns = clock_process_cpu_ns(worker->pid);
	char state = state_of(worker->pid);
	if (cpu_ns != progress->cpu_ns || state == 'R')
		*progress = (struct progress){cpu_ns, now};
	if (now - progress->seen_ns < STUCK_AFTER_NS)
		return 0;
	return state == 'T' ? -EPIPE : -ETIMEDOUT;
}

static ssize_t receive(struct worker *worker, int64_t deadline_ns)
{
	struct progress progress = {.cpu_ns = UNKNOWN};
	while (!worker->is_cancelled) {
		ssize_t got = channel_receive(worker->channel, worker->message,
					      sizeof(*worker->message), NULL, LOOK_EVERY_NS);
		if (got != -ETIMEDOUT)
			return got > 0 ? got : -EPIPE;
		int result = clock_monotonic_ns() > deadline_ns ? -ETIME
								: check_progress(worker, &progress);
		if (result)
			return result;
	}
	return -ECANCELED;
}

static int converse(struct worker *worker, const struct elf_request *request,
		    struct file_server files, void *answer, size_t size)
{
	struct elf_message *message = worker->message;
	int64_t deadline_ns = clock_monotonic_ns() + answer_timeout_ns(request->question);
	if (channel_send(worker->channel, request, sizeof(*request), NULL))
		return -EPIPE;
	for (int requests = 0; requests < ELF_MAX_FILE_REQUESTS; requests++) {
		ssize_t got = receive(worker, deadline_ns);
		if (got < (ssize_t)offsetof(struct elf_message, answer))
			return got < 0 ? (int)got : -EPIPE;
		size_t length = got - offsetof(struct elf_message, answer);
		if (!message->wants_file) {
			memcpy(answer, &message->answer, MIN(size, length));
			return 0;
		}
		if (length != sizeof(message->file))
			break;
		message->file.path[sizeof(message->file.path) - 1] = '\0';
		int64_t asked_ns = clock_monotonic_ns();
		files.reply(files.context, &message->file, worker->channel);
		deadline_ns += clock_monotonic_ns() - asked_ns;
	}
	return -EPIPE;
}

int worker_ask(struct worker *worker, const struct elf_request *request, struct file_server files,
	       void *answer, size_t size)
{
	memset(answer, 0, size);
	int result = worker->pid ? 0 : start(worker);
	if (!result)
		result = converse(worker, request, files, answer, size);
	if (result)
		worker_stop(worker);
	worker->used_ns = clock_monotonic_ns();
	return result;
}
