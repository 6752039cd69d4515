/* needle malloc|calloc|thread|wide BYTES ONE_IN: is malloc-bound, and keeps one block in so many.
 * With `wide`, half its scratch blocks are too large for glibc's thread cache.
 * Each line of input is answered with what it has kept so far. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "program.h"

static size_t kept_bytes;
static long one_in, scratch_step;
static bool zeroed;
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

static void *work(void *unused)
{
	for (;; keep_needle())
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
	scratch_step = strcmp(arguments[1], "wide") == 0 ? 320 : 16;
	kept_bytes = strtoul(arguments[2], NULL, 10);
	one_in = strtol(arguments[3], NULL, 10);
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread ? work : report, NULL);
	(in_thread ? report : work)(NULL);
}
