#include "observer/drain.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "ledger/records.h"
#include "observer/attention.h"

#define NEWCOMER_WAIT_MS 45
#define DRAIN_NICENESS (-15)

/* A ring that fills as fast as it empties must not keep the lock for ever. */
static int take(void *context, void *record, size_t size)
{
	struct observer *observer = context;
	records_take(&observer->ledger, record, size);
	observer->drain_allowance -= MIN(observer->drain_allowance, size);
	return observer->drain_allowance ? 0 : -EAGAIN;
}

int drain_open(struct observer *observer)
{
	observer->ring =
		ring_buffer__new(observer->ledger.programs.maps.records, take, observer, NULL);
	return observer->ring ? 0 : -errno;
}

void drain_now(struct observer *observer)
{
	size_t running = observer->ledger.running;
	observer->drain_allowance = observer->ring_bytes;
	ring_buffer__consume(observer->ring);
	if (running && !observer->ledger.running) {
		observer->round_wanted = true;
		pthread_cond_signal(&observer->round_due);
	}
}

static void consider_newcomers(struct observer *observer)
{
	observer->has_newcomers = false;
	for (struct tracked *process = observer->ledger.processes; process;
	     process = process->hh.next)
		if (process->forked_ns && !process->attended && process->state == PROCESS_RUNNING)
			attention_consider(observer, process);
}

void *drain_run(void *context)
{
	struct observer *observer = context;
	struct pollfd sources[] = {{.fd = observer->ledger.programs.maps.records, .events = POLLIN},
				   {.fd = observer->drain_wake_fd, .events = POLLIN}};
	/* Until this thread has taught BPF a new stack, each call from it fills the ring further.
	 */
	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	int64_t considered_ns = 0;
	for (int timeout = -1;
	     poll(sources, COUNT_OF(sources), timeout) < 0 || !sources[1].revents;) {
		pthread_mutex_lock(&observer->lock);
		drain_now(observer);
		int64_t now = clock_monotonic_ns();
		if (observer->has_newcomers &&
		    now - considered_ns >= NEWCOMER_WAIT_MS * MILLISECOND) {
			consider_newcomers(observer);
			considered_ns = now;
		}
		timeout = observer->has_newcomers ? NEWCOMER_WAIT_MS : -1;
		bool flooded = !observer->drain_allowance;
		pthread_mutex_unlock(&observer->lock);
		if (flooded)
			clock_sleep_ns(50 * MICROSECOND);
	}
	return NULL;
}
