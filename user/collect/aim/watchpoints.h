/* The watchpoints on every thread of one process, for one size of block. They change no code, and
 * go when their descriptors are closed. */
#pragma once

#include "bpf/thread_registers.h"
#include "collect/heaps/heaps.h"

/* Each takes up to three descriptors, and a search of its thread-local data. */
#define WATCHPOINTS_MAX_THREADS 128

struct watchpoint_order {
	struct heap_root root;
	int64_t size_bytes;
	int hit_program, tick_program;
	int most_hits; /* of one watchpoint, before the kernel turns it off */
	const struct pages *pages;
	const struct thread_registers *threads;
	size_t thread_count;
};

struct watchpoints {
	int64_t size_bytes;
	int most_hits;
	struct watched_thread *threads;
	size_t thread_count;
	bool watches_counter; /* as in struct watch_word */
	int64_t began_ns;     /* of the interval under way; 0 if there is none */
};

/* Follows the threads that have come and gone, and gives each its hits and ticks back. False if no
 * thread is watched, or one that could be is not. */
bool watchpoints_renew(struct watchpoints *set, const struct watchpoint_order *order);
void watchpoints_clear(struct watchpoints *set);
