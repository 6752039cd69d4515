#include "collect/aim/watchpoints.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "collect/kernel/debug_register.h"

struct watched_thread {
	uint32_t id;
	size_t count; /* 0 until it has called the allocator */
	struct watchpoint {
		int fd;
		uint64_t hits; /* when it was last renewed */
	} watchpoints[HEAP_MAX_WATCH_WORDS];
};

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
		int fd = debug_register_open((pid_t)thread->id, DEBUG_ON_ACCESS, word->address,
					     word->bytes, order->program);
		if (fd >= 0)
			thread->watchpoints[thread->count++] = (struct watchpoint){.fd = fd};
		if (fd < 0 || debug_register_enable(fd, order->most_hits)) {
			unwatch(thread);
			return false;
		}
	}
	return true;
}

static void give_back_hits(struct watched_thread *thread, int most_hits)
{
	uint64_t hits;
	EACH (watchpoint, thread->watchpoints, thread->count)
		if (read(watchpoint->fd, &hits, sizeof(hits)) == sizeof(hits) &&
		    hits > watchpoint->hits) {
			debug_register_enable(watchpoint->fd, (int)MIN(hits - watchpoint->hits,
								       (uint64_t)most_hits));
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
	if (set->size_bytes != order->size_bytes || set->most_hits != order->most_hits)
		EACH (thread, set->threads, set->thread_count)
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
