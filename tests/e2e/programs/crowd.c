/* crowd COUNT: that many idle children, each with a small heap, until standard input closes. */
#include <sys/wait.h>

#include "program.h"

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 0;
	for (long i = 0; i < count; i++) {
		pid_t child = fork();
		if (child < 0) {
			perror("fork");
			return 1;
		}
		if (child == 0) {
			sink = malloc(1000);
			for (;;)
				await_line();
		}
	}
	say("{\"pid\":%d}", getpid());
	while (wait(NULL) > 0)
		continue;
	return 0;
}
