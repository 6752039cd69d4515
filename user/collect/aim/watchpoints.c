#include "collect/aim/watchpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

struct watched_thread {
	uint32_t id;
	size_t count; /* 0 until it has called the allocator */
	struct watchpoint {
		int fd;
		uint64_t hits; /* when it was last renewed */
	} watchpoints[HEAP_MAX_WATCH_WORDS];
};

/* Returns the event's descriptor, or -1. */
static int open_watchpoint(const struct watchpoint_order *order, pid_t thread,
			   struct watch_word word)
{
	struct perf_event_attr attributes = {.type = PERF_TYPE_BREAKPOINT,
					     .size = sizeof(attributes),
					     .bp_type = HW_BREAKPOINT_RW,
					     .bp_addr = word.address,
					     .bp_len = word.bytes,
					     .sample_period = 1,
					     .disabled = true,
					     .exclude_kernel = true};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1,
			      PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0 && (ioctl(fd, PERF_EVENT_IOC_SET_BPF, order->program) ||
			ioctl(fd, PERF_EVENT_IOC_REFRESH, order->most_hits)))
		file_close(&fd);
	return fd;
}

static void unwatch(struct watched_thread *thread)
{
	EACH (watchpoint, thread->watchpoints, thread->count)
		file_close(&watchpoint->fd);
	thread->count = 0;
}

static bool watch(struct watched_thread *thread, const struct watchpoint_order *order,
		  uint64_t thread_pointer)
{
	struct watch_word words[HEAP_MAX_WATCH_WORDS];
	size_t count = heaps_watch_words(&order->root, order->pages, thread_pointer,
					 order->size_bytes, words);
	EACH (word, words, count) {
		int fd = open_watchpoint(order, (pid_t)thread->id, *word);
		if (fd < 0) {
			unwatch(thread);
			return false;
		}
		thread->watchpoints[thread->count++] = (struct watchpoint){.fd = fd};
	}
	return true;
}

/* Refreshing adds to an event's limit, and turns it on if it had reached that. */
static void give_back_hits(struct watched_thread *thread, int most_hits)
{
	uint64_t hits;
	EACH (watchpoint, thread->watchpoints, thread->count)
		if (read(watchpoint->fd, &hits, sizeof(hits)) == sizeof(hits) &&
		    hits > watchpoint->hits) {
			ioctl(watchpoint->fd, PERF_EVENT_IOC_REFRESH,
			      (int)MIN(hits - watchpoint->hits, (uint64_t)most_hits));
			watchpoint->hits = hits;
		}
}

/* Takes the thread out of the old list, or starts it afresh. */
static struct watched_thread take_thread(struct watchpoints *set, uint32_t id)
{
	EACH (known, set->threads, set->thread_count)
		if (known->id == id) {
			struct watched_thread thread = *known;
			known->count = 0;
			return thread;
		}
	return (struct watched_thread){.id = id};
}

bool watchpoints_renew(struct watchpoints *set, const struct watchpoint_order *order)
{
	bool is_same = set->size_bytes == order->size_bytes && set->most_hits == order->most_hits;
	EACH (thread, set->threads, is_same ? 0 : set->thread_count)
		unwatch(thread);
	struct watched_thread *threads = memory_new(order->thread_count, sizeof(*threads));
	bool any = false, all = true;
	for (size_t i = 0; i < order->thread_count; i++) {
		threads[i] = take_thread(set, order->threads[i].id);
		if (threads[i].count)
			give_back_hits(&threads[i], order->most_hits);
		else
			all &= watch(&threads[i], order, order->threads[i].thread_pointer);
		any |= threads[i].count > 0;
	}
	watchpoints_clear(set);
	*set = (struct watchpoints){order->size_bytes, order->most_hits, threads,
				    .thread_count = order->thread_count};
	return any && all;
}

void watchpoints_clear(struct watchpoints *set)
{
	EACH (thread, set->threads, set->thread_count)
		unwatch(thread);
	free(set->threads);
	*set = (struct watchpoints){0};
}
