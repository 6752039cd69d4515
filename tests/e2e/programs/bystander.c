/* Repeats one operation for 0.4 s, and says how long it took on average. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "program.h"

static void time_operation(void (*operation)(void), int batch)
{
	long count = 0;
	double start = seconds();
	for (; seconds() - start < 0.4; count += batch)
		for (int i = 0; i < batch; i++)
			operation();
	say("{\"ns\":%f}", (seconds() - start) * 1e9 / (double)count);
}

static void ask_for_parent(void)
{
	getppid();
}

static void map_and_unmap(void)
{
	munmap(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MIB);
}

static void fork_and_wait(void)
{
	if (fork() == 0)
		_exit(0);
	wait(NULL);
}

int main(void)
{
	for (;;) {
		ready();
		time_operation(ask_for_parent, 1000);
		time_operation(map_and_unmap, 100);
		time_operation(fork_and_wait, 1);
	}
}
