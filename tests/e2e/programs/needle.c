/* needle malloc|calloc|thread|wide|fill|sleep BYTES ONE_IN: is malloc-bound, and keeps one block
 * in so many. With `fill` or `sleep`, it also does that after each 1,000 calls.
 * With `wide`, half its scratch blocks are too large for glibc's thread cache, and a new thread
 * takes and frees the block that would be kept.
 * Each line of input is answered with what it has kept so far. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "program.h"

#define CALLS_PER_CHORE 1000
#define FILLED_BYTES 65536

static size_t kept_bytes;
static long one_in, scratch_step;
static bool zeroed, wide;
static atomic_long kept;
static _Atomic double slow_fill_seconds;
static void (*chore)(void);
static void *volatile last;

__attribute__((noinline)) static void use_scratch(size_t bytes)
{
	free(last = malloc(bytes));
}

__attribute__((noinline)) static void keep_needle(void)
{
	last = memset(zeroed ? calloc(1, kept_bytes) : malloc(kept_bytes), 1, kept_bytes);
	kept++;
}

static void *use_once(void *unused)
{
	free(last = malloc(kept_bytes));
	return unused;
}

static void run_thread(void)
{
	pthread_t thread;
	if (!pthread_create(&thread, NULL, use_once, NULL))
		pthread_join(thread, NULL);
}

/* Large fills are what a watchpoint slows. */
static void fill(void)
{
	static char buffer[FILLED_BYTES];
	static double fastest = 1;
	double began = seconds();
#ifdef __x86_64__
	char *at = buffer;
	size_t count = sizeof(buffer);
	__asm__ volatile("rep stosb" : "+D"(at), "+c"(count) : "a"(1) : "memory");
#else
	last = memset(buffer, 1, sizeof(buffer));
#endif
	double took = seconds() - began;
	fastest = took < fastest ? took : fastest;
	if (took > 10 * fastest)
		slow_fill_seconds = slow_fill_seconds + took;
}

static void doze(void)
{
	usleep(1);
}

static void *work(void *unused)
{
	for (;; wide ? run_thread() : keep_needle())
		for (long call = 0; call < one_in; call++) {
			use_scratch(16 + call % 8 * scratch_step);
			if (chore && call % CALLS_PER_CHORE == 0)
				chore();
		}
	return unused;
}

static void *report(void *unused)
{
	do
		dprintf(STDOUT_FILENO, "{\"kept\": %ld, \"slow_fill_seconds\": %f}\n", kept,
			slow_fill_seconds);
	while (getchar() != EOF);
	exit(0);
	return unused;
}

int main(int count, char **arguments)
{
	if (count != 4)
		return 2;
	bool in_thread = strcmp(arguments[1], "thread") == 0;
	zeroed = strcmp(arguments[1], "calloc") == 0;
	wide = strcmp(arguments[1], "wide") == 0;
	chore = strcmp(arguments[1], "fill") == 0    ? fill
		: strcmp(arguments[1], "sleep") == 0 ? doze
						     : NULL;
	scratch_step = wide ? 320 : 16;
	kept_bytes = strtoul(arguments[2], NULL, 10);
	one_in = strtol(arguments[3], NULL, 10);
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread ? work : report, NULL);
	(in_thread ? report : work)(NULL);
}
