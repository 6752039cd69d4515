/* needle malloc|calloc|thread|wide BYTES ONE_IN: is malloc-bound, and keeps one block in so many.
 * With `wide`, half its scratch blocks are too large for glibc's thread cache, and a new thread
 * takes and frees the block that would be kept.
 * Each line of input is answered with what it has kept so far. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "program.h"

static size_t kept_bytes;
static long one_in, scratch_step;
static bool zeroed, wide;
static atomic_long kept;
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

static void *work(void *unused)
{
	for (;; wide ? run_thread() : keep_needle())
		for (long call = 0; call < one_in; call++)
			use_scratch(16 + call % 8 * scratch_step);
	return unused;
}

static void *report(void *unused)
{
	do
		dprintf(STDOUT_FILENO, "{\"kept\": %ld}\n", kept);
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
	scratch_step = wide ? 320 : 16;
	kept_bytes = strtoul(arguments[2], NULL, 10);
	one_in = strtol(arguments[3], NULL, 10);
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread ? work : report, NULL);
	(in_thread ? report : work)(NULL);
}
