/* Allocates and frees, slowly at first. A line "hot" or "quiet" sets the pace, "flood" forks
 * more often than the guard's ring has room for, and every line is answered with the pairs of calls
 * made so far. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "program.h"

static atomic_long pairs;
static atomic_bool hot;

FRAME static void *make_pairs(void *unused)
{
	for (;; pairs++) {
		sink = malloc(64);
		free(sink);
		if (!hot)
			usleep(10000);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	char line[16];
	pthread_create(&thread, NULL, make_pairs, NULL);
	do {
		say("{\"pairs\":%ld}", (long)pairs);
		if (read(STDIN_FILENO, line, sizeof(line)) <= 0)
			return 0;
		for (int i = 0; line[0] == 'f' && i < 4200; i++, wait(NULL))
			if (fork() == 0)
				_exit(0);
		if (line[0] != '\n')
			hot = line[0] == 'h';
	} while (1);
}
