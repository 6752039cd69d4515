/* Allocator calls whose right count is known. */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

#include "program.h"

#define CALLS 100
#define THREADS 30

static void *blocks[100000];

/* keep COUNT SIZE: allocates at one line, frees at the next, and so on. */
FRAME static void keep_blocks(long count, size_t size)
{
	for (long i = 0; i < count; i++)
		blocks[i] = malloc(size);
}

static void keep(char **arguments)
{
	long count = atol(arguments[0]);
	for (ready();; await_line()) {
		keep_blocks(count, atol(arguments[1]));
		ready();
		for (long i = 0; i < count; i++)
			free(blocks[i]);
		say("{}");
	}
}

static void *posix_aligned(size_t alignment, size_t size)
{
	void *block;
	return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

/* Each form asks for 1,024 bytes in the end. */
#define FORMS(X)                                      \
	X(malloc, malloc(1024))                       \
	X(calloc, calloc(32, 32))                     \
	X(realloc_of_null, realloc(NULL, 1024))       \
	X(reallocarray, reallocarray(NULL, 16, 64))   \
	X(memalign, memalign(256, 1024))              \
	X(lax_memalign, memalign(8, 1024))            \
	X(aligned_alloc, aligned_alloc(512, 1024))    \
	X(posix_memalign, posix_aligned(128, 1024))   \
	X(lax_posix_memalign, posix_aligned(8, 1024)) \
	X(valloc, valloc(1024))
#define DEFINE_FORM(name, call)                          \
	FRAME static void by_##name##_form(void **slots) \
	{                                                \
		for (int i = 0; i < CALLS; i++)          \
			slots[i] = call;                 \
	}
#define CALL_FORM(name, call)             \
	by_##name##_form(blocks + count); \
	count += CALLS;
FORMS(DEFINE_FORM)

static void forms(char **arguments)
{
	int count = 0;
	ready();
	FORMS(CALL_FORM)
	ready();
	while (count--)
		free(blocks[count]);
	say("{}");
}

static volatile size_t too_much = SIZE_MAX;

FRAME static void refused(void)
{
	void *block = NULL;
	if (malloc(too_much) || calloc(too_much, 2) || realloc(blocks[0], too_much / 2) ||
	    reallocarray(blocks[1], too_much, 2) || posix_memalign(&block, 3, 64) == 0)
		abort();
}

static void edges(char **arguments)
{
	ready();
	keep_blocks(3, 700);
	refused();
	sink = realloc(blocks[2], 0); /* NOLINT: the size is the point */
	for (int i = 0; i < CALLS; i++)
		free(NULL);
	say("{}");
}

FRAME static void *pass_blocks(void *first)
{
	for (uintptr_t i = 0; i < 1000; i++) {
		void **slot = &blocks[((uintptr_t)first + i * 7) % 64];
		free(__atomic_exchange_n(slot, malloc(96), __ATOMIC_ACQ_REL));
		if (i % 50 == 0)
			sched_yield();
	}
	return NULL;
}

static void threads(char **arguments)
{
	pthread_t workers[THREADS];
	ready();
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&workers[i], NULL, pass_blocks, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(workers[i], NULL);
	ready();
	for (int i = 0; i < 64; i++)
		free(blocks[i]);
	say("{}");
}

/* A page fault holds realloc in mid-copy until a thread of higher priority waits for the arena.
 * That thread runs when the arena is unlocked, and takes the old block before realloc returns.
 * It needs MALLOC_ARENA_MAX=1. */
#define OLD_BYTES 16384
static sem_t copying, taken;
static void *volatile moving;
static int overlaps;

static void *page_inside(void *block)
{
	return (void *)(((uintptr_t)block + 8192) & ~4095UL);
}

static void hold_copy(int signal_number)
{
	mprotect(page_inside(moving), 4096, PROT_READ | PROT_WRITE);
	sem_post(&copying);
	usleep(2000);
}

FRAME static void *take_old_blocks(void *unused)
{
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1});
	for (;; sem_post(&taken)) {
		sem_wait(&copying);
		sink = malloc(OLD_BYTES);
		overlaps += sink == moving;
	}
	return unused;
}

FRAME static void move_block(void)
{
	blocks[0] = realloc(moving, 3 * OLD_BYTES);
	moving = NULL;
}

static void moving_realloc(char **arguments)
{
	cpu_set_t one_cpu = {0};
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	sem_init(&copying, 0, 0);
	sem_init(&taken, 0, 0);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = hold_copy}, NULL);
	pthread_t thread;
	pthread_create(&thread, NULL, take_old_blocks, NULL);
	ready();
	for (int i = 0; i < CALLS; i++) {
		moving = malloc(OLD_BYTES);
		keep_blocks(1, OLD_BYTES);
		mprotect(page_inside(moving), 4096, PROT_NONE);
		move_block();
		sem_wait(&taken);
	}
	say("{\"overlaps\":%d}", overlaps);
}

/* Each path through the tree is a stack of its own. */
FRAME static void branch(int depth)
{
	if (depth == 0) {
		sink = malloc(40);
		return;
	}
	branch(depth - 1);
	branch(depth - 1);
	sink = NULL;
}

static void stacks(char **arguments)
{
	ready();
	branch(atoi(arguments[0]));
	say("{}");
}

/* crash COUNT SIZE: reaches a peak, frees all but one block, and dies. */
static void crash(char **arguments)
{
	ready();
	keep_blocks(atol(arguments[0]), atol(arguments[1]));
	ready();
	for (long i = 1; i < atol(arguments[0]); i++)
		free(blocks[i]);
	ready();
	raise(SIGSEGV);
}

static void brief(char **arguments)
{
	keep_blocks(CALLS, 333);
	_exit(0);
}

static void *keep_on_thread(void *arguments)
{
	keep(arguments);
	return NULL;
}

/* leaderless COUNT SIZE: as keep, once the main thread has ended. */
static void leaderless(char **arguments)
{
	pthread_t thread;
	ready();
	pthread_create(&thread, NULL, keep_on_thread, arguments);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{"keep", keep},
		{"forms", forms},
		{"edges", edges},
		{"threads", threads},
		{"moving-realloc", moving_realloc},
		{"stacks", stacks},
		{"crash", crash},
		{"brief", brief},
		{"leaderless", leaderless},
		{0},
	};
	return run_mode(modes, argc, argv);
}
