/* What the leaking and the healthy programs share. The work starts at the first line on standard
 * input; each line is answered with the bytes leaked so far. Code that leaks is named guilty_*. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "program.h"

#define CHURN_SLOTS 256

static size_t leaked_bytes;
static double start_seconds;

static inline void count_leak(size_t bytes)
{
	__atomic_fetch_add(&leaked_bytes, bytes, __ATOMIC_RELAXED);
}

static inline void *answer_lines(void *unused)
{
	for (;;) {
		say("{\"leaked_bytes\":%zu,\"seconds\":%f}",
		    __atomic_load_n(&leaked_bytes, __ATOMIC_RELAXED), seconds() - start_seconds);
		await_line();
	}
	return unused;
}

static inline void spawn(void *(*work)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
}

static inline void begin(void)
{
	ready();
	start_seconds = seconds();
	spawn(answer_lines);
}

static inline size_t random_below(size_t limit)
{
	static __thread uint64_t state = 88172645463325252ULL;
	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return (state >> 32) * limit >> 32;
}

static inline size_t mixed_size(void)
{
	return 16 + random_below(600);
}

/* True once in each period. */
static inline bool due(double *next, double period)
{
	double now = seconds();
	if (now < *next)
		return false;
	*next = now + period;
	return true;
}

/* Inlined, so that the caller is the call site. */
__attribute__((always_inline)) static inline void *used(void *block, size_t size)
{
	if (!block)
		abort();
	for (size_t offset = 0; offset < size; offset += 2048)
		((volatile char *)block)[offset] = 1;
	return block;
}

__attribute__((always_inline)) static inline void replace(void **slot, size_t size)
{
	free(*slot);
	*slot = used(malloc(size), size);
}

/* Short-lived blocks of one size, or of mixed sizes if `size` is 0. */
FRAME __attribute__((unused)) static void churn(int count, size_t size)
{
	static __thread void *slots[CHURN_SLOTS];
	while (count--)
		replace(&slots[random_below(CHURN_SLOTS)], size ? size : mixed_size());
}

/* Blocks that each live for seconds, in a pool that is full from the start. */
FRAME __attribute__((unused)) static void renew_pool(int count)
{
	enum {
		POOL_SLOTS = 400000
	};
	static void *pool[POOL_SLOTS];
	if (!pool[0])
		for (size_t i = 0; i < POOL_SLOTS; i++)
			replace(&pool[i], mixed_size());
	while (count--)
		replace(&pool[random_below(POOL_SLOTS)], mixed_size());
}
