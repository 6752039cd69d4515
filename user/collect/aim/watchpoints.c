#include "collect/aim/watchpoints.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "bpf/aim.h"
#include "collect/kernel/debug_register.h"

/* The kernel turns it off after the hits that it has been given. */
struct limited_event {
	int fd, most_hits;
	uint64_t period; /* how far its counter goes for each hit */
	uint64_t hits;	 /* when it was last renewed */
};

struct watched_thread {
	uint32_t id;
	bool watches_counter;
	size_t count; /* 0 until it has called the allocator */
	/* The clock, and then the watchpoints that it leads. */
	struct limited_event events[1 + HEAP_MAX_WATCH_WORDS];
};

static void unwatch(struct watched_thread *thread)
{
	while (thread->count)
		file_close(&thread->events[--thread->count].fd);
}

static bool add_event(struct watched_thread *thread, struct limited_event event)
{
	if (event.fd >= 0)
		thread->events[thread->count++] = event;
	return event.fd >= 0;
}

static bool watch(struct watched_thread *thread, const struct watchpoint_order *order,
		  uint64_t thread_pointer)
{
	struct watch_word words[HEAP_MAX_WATCH_WORDS];
	size_t count = heaps_watch_words(&order->root, order->pages, thread_pointer,
					 order->size_bytes, words);
	if (!count)
		return true;
	pid_t id = (pid_t)thread->id;
	thread->watches_counter = words->is_counter;
	int clock = debug_register_open_clock(id, AIM_TICK_NS, order->tick_program);
	bool works = add_event(
		thread, (struct limited_event){clock, AIM_MOST_TICKS, .period = AIM_TICK_NS});
	EACH (word, words, works ? count : 0) {
		int fd = debug_register_open(id, clock,
					     word->is_counter ? DEBUG_ON_WRITE : DEBUG_ON_ACCESS,
					     word->address, word->bytes, order->hit_program);
		works &= add_event(thread,
				   (struct limited_event){fd, order->most_hits, .period = 1});
	}
	/* The clock last, which turns them all on. */
	for (size_t i = thread->count; works && i--;)
		works = !debug_register_enable(thread->events[i].fd, thread->events[i].most_hits);
	if (!works)
		unwatch(thread);
	return works;
}

static void give_back_hits(struct watched_thread *thread)
{
	uint64_t counter;
	EACH (event, thread->events, thread->count) {
		if (read(event->fd, &counter, sizeof(counter)) != sizeof(counter))
			continue;
		uint64_t used = counter / event->period - event->hits;
		if (used)
			debug_register_enable(event->fd,
					      (int)MIN(used, (uint64_t)event->most_hits));
		event->hits += used;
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
	bool any = false, all = true, watches_counter = false;
	for (size_t i = 0; i < order->thread_count; i++) {
		threads[i] = take_thread(set, order->threads[i].id);
		if (threads[i].count)
			give_back_hits(&threads[i]);
		else
			all &= watch(&threads[i], order, order->threads[i].thread_pointer);
		any |= threads[i].count > 0;
		watches_counter |= threads[i].watches_counter;
	}
	watchpoints_clear(set);
	*set = (struct watchpoints){order->size_bytes, order->most_hits, threads,
				    .thread_count = order->thread_count,
				    .watches_counter = watches_counter};
	return any && all;
}

void watchpoints_clear(struct watchpoints *set)
{
	EACH (thread, set->threads, set->thread_count)
		unwatch(thread);
	free(set->threads);
	*set = (struct watchpoints){0};
}
