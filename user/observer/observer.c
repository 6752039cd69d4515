#include "observer/observer.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "observer/choice.h"
#include "observer/compose.h"
#include "observer/drain.h"
#include "observer/round.h"
#include "observer/start.h"
#include "observer/surveyor.h"
#include "observer/waiting.h"

/* The analysis needs a look this often, however seldom snapshots are wanted. */
#define LONGEST_ATTENDED_ROUND_NS (1 * SECOND)
#define LONGEST_ROUND_NS (5 * SECOND)
#define THREAD_STACK_BYTES (1 * MIB)

static void publish(struct observer *observer)
{
	pthread_mutex_lock(&observer->lock);
	bool has_room = observer->queued < QUEUED_SNAPSHOTS && !observer->finished;
	pthread_mutex_unlock(&observer->lock);
	if (!has_room)
		return;
	struct snapshot *snapshot = compose(observer, COMPOSE_LIVE);
	pthread_mutex_lock(&observer->lock);
	observer->queue[observer->queued++] = snapshot;
	observer->finished = observer->settings.pid_count && !observer->ledger.running &&
			     !observer->ledger.unreported;
	eventfd_write(observer->ready_fd, 1);
	pthread_mutex_unlock(&observer->lock);
}

static void *run_rounds(void *context)
{
	struct observer *observer = context;
	int64_t published_ns = clock_monotonic_ns() - observer->settings.interval_ns;
	pthread_mutex_lock(&observer->lock);
	while (!observer->stopping) {
		int64_t interval = observer->settings.interval_ns, now = clock_monotonic_ns();
		int64_t longest = observer->attended ? LONGEST_ATTENDED_ROUND_NS : LONGEST_ROUND_NS;
		int64_t publish_ns = published_ns + interval;
		int64_t due_ns = MIN(publish_ns, observer->round_ns + longest);
		if (now < due_ns && !observer->round_wanted) {
			wait_until(&observer->round_due, &observer->lock, due_ns);
			continue;
		}
		bool publishing = observer->round_wanted || now >= publish_ns;
		if (now >= publish_ns)
			published_ns = now - publish_ns < interval ? publish_ns : now;
		observer->round_wanted = false;
		pthread_mutex_unlock(&observer->lock);

		pthread_mutex_lock(&observer->round_lock);
		round_run(observer);
		if (publishing)
			publish(observer);
		pthread_mutex_unlock(&observer->round_lock);
		pthread_mutex_lock(&observer->lock);
	}
	pthread_mutex_unlock(&observer->lock);
	return NULL;
}

static int start_threads(struct observer *observer, struct error *error)
{
	void *(*const bodies[COUNT_OF(observer->threads)])(void *) = {drain_run, surveyor_run,
								      run_rounds};
	/* A fault whose signal is blocked kills without running the handler that restores the
	 * screen. */
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
	sigset_t blocked, before;
	sigfillset(&blocked);
	EACH (fault, faults, COUNT_OF(faults))
		sigdelset(&blocked, *fault);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int code = 0;
	while (!code && observer->thread_count < COUNT_OF(bodies)) {
		size_t index = observer->thread_count;
		code = pthread_create(&observer->threads[index], &attributes, bodies[index],
				      observer);
		observer->thread_count += !code;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return code ? error_set(error, code,
				"cannot start a thread (%s): raise the limits on memory and "
				"processes",
				strerror(code))
		    : 0;
}

static char *join_words(char *const *words)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		memory_exhausted();
	for (char *const *word = words; *word; word++)
		fprintf(out, "%s%s", word == words ? "" : " ", *word);
	fclose(out);
	return text;
}

struct observer *observer_start(const struct observer_settings *settings, struct error *error)
{
	struct observer *observer = memory_new(1, sizeof(*observer));
	pthread_mutex_init(&observer->lock, NULL);
	pthread_mutex_init(&observer->round_lock, NULL);
	pthread_cond_init(&observer->round_due, NULL);
	pthread_cond_init(&observer->survey_due, NULL);
	observer->settings = *settings;
	observer->settings.name = observer->settings.exclude = observer->settings.cgroup = NULL;
	observer->settings.command = NULL;
	observer->settings.command_files = NULL;
	observer->command = settings->command ? join_words(settings->command) : NULL;
	observer->self = getpid();
	bool selects = settings->name || settings->cgroup;
	observer->shared_budget =
		!settings->pid_count && (!selects || (settings->long_running && !settings->exact));
	observer->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	observer->drain_wake_fd = eventfd(0, EFD_CLOEXEC);

	int result = observer->drain_wake_fd < 0
			     ? error_set(error, errno, "cannot start: %s", features_explain(errno))
			     : start_collecting(observer, settings, error);
	if (!result)
		result = start_threads(observer, error);
	if (!result)
		return observer;
	observer_stop(observer);
	errno = -result;
	return NULL;
}

void observer_stop(struct observer *observer)
{
	if (!observer)
		return;
	pthread_mutex_lock(&observer->lock);
	observer->stopping = true;
	pthread_cond_signal(&observer->round_due);
	pthread_cond_signal(&observer->survey_due);
	pthread_mutex_unlock(&observer->lock);
	eventfd_write(observer->drain_wake_fd, 1);
	EACH (thread, observer->threads, observer->thread_count)
		pthread_join(*thread, NULL);

	guard_stop(&observer->guard);
	worker_stop(&observer->namer.worker);
	ring_buffer__free(observer->ring);
	ledger_free(&observer->ledger);
	choice_free(&observer->choice);
	EACH (snapshot, observer->queue, observer->queued)
		snapshot_free(*snapshot);
	file_close(&observer->ready_fd);
	file_close(&observer->drain_wake_fd);
	free(observer->command);
	free(observer->host);
	free(observer->boot_id);
	free(observer);
}

int observer_fd(const struct observer *observer)
{
	return observer->ready_fd;
}

struct snapshot *observer_take(struct observer *observer)
{
	eventfd_t one;
	if (eventfd_read(observer->ready_fd, &one))
		return NULL;
	pthread_mutex_lock(&observer->lock);
	struct snapshot *oldest = observer->queue[0];
	memmove(observer->queue, observer->queue + 1, --observer->queued * sizeof(oldest));
	pthread_mutex_unlock(&observer->lock);
	return oldest;
}

static struct snapshot *compose_now(struct observer *observer, enum composition composition)
{
	pthread_mutex_lock(&observer->round_lock);
	round_run(observer);
	struct snapshot *snapshot = compose(observer, composition);
	pthread_mutex_unlock(&observer->round_lock);
	return snapshot;
}

struct snapshot *observer_full_snapshot(struct observer *observer)
{
	return compose_now(observer, COMPOSE_FULL);
}

struct snapshot *observer_summary(struct observer *observer)
{
	return compose_now(observer, COMPOSE_SUMMARY);
}

bool observer_finished(struct observer *observer)
{
	pthread_mutex_lock(&observer->lock);
	bool finished = observer->finished && !observer->queued;
	pthread_mutex_unlock(&observer->lock);
	return finished;
}

void observer_focus(struct observer *observer, pid_t pid)
{
	pthread_mutex_lock(&observer->lock);
	observer->round_wanted |= pid && pid != observer->focus;
	observer->focus = pid;
	pthread_cond_signal(&observer->round_due);
	pthread_mutex_unlock(&observer->lock);
}

int observer_reconfigure(struct observer *observer, const struct observer_settings *settings,
			 struct error *error)
{
	struct choice choice;
	int result = choice_compile(&choice, settings, error);
	if (result)
		return result;
	pthread_mutex_lock(&observer->lock);
	choice_free(&observer->choice);
	observer->choice = choice;
	observer->settings.interval_ns = settings->interval_ns;
	observer->settings.top_sites = settings->top_sites;
	observer->settings.overhead_percent = settings->overhead_percent;
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		choice_apply(observer, process);
	observer->round_wanted = true;
	pthread_cond_signal(&observer->round_due);
	pthread_mutex_unlock(&observer->lock);
	return 0;
}
