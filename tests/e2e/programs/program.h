/* The protocol of test programs: say a JSON line when ready, wait for a line on standard input,
 * do the work, say the truth as a JSON line, and exit when standard input closes. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function as a frame of its own. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define MIB (1UL << 20)

/* Storing here keeps an allocation from being optimised away, or becoming a tail call. */
static void *volatile sink __attribute__((unused));

struct mode {
	const char *name;
	void (*run)(char **arguments);
};

/* Unlike printf, allocates nothing. */
__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
	char line[4096];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(line, sizeof(line) - 1, format, arguments);
	va_end(arguments);
	line[length++] = '\n';
	if (write(STDOUT_FILENO, line, length) != length)
		_exit(1);
}

static inline double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void await_line(void)
{
	char letter;
	while (read(STDIN_FILENO, &letter, 1) == 1)
		if (letter == '\n')
			return;
	_exit(0);
}

static inline void ready(void)
{
	say("{\"pid\":%d}", getpid());
	await_line();
}

/* Runs the mode that argv[1] names. `modes` ends with a null name. */
static inline int run_mode(const struct mode *modes, int argc, char **argv)
{
	for (; argc > 1 && modes->name; modes++)
		if (strcmp(argv[1], modes->name) == 0) {
			modes->run(argv + 2);
			for (;;)
				await_line();
		}
	fputs("unknown mode\n", stderr);
	return 2;
}
