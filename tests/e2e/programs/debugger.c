/* debugger PID: stays attached to that process, without stopping it, until standard input
 * closes. */
#include <sys/ptrace.h>

#include "program.h"

int main(int argc, char **argv)
{
	if (argc < 2 || ptrace(PTRACE_SEIZE, atoi(argv[1]), 0, 0))
		return 1;
	for (;;)
		ready();
}
