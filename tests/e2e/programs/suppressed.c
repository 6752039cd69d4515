/* Leaks under LeakSanitizer, from a function that it is told to ignore. With an argument, it also
 * leaks from one that it is not. */
#include "program.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer asks for this name */
const char *__lsan_default_suppressions(void)
{
	return "leak:known_leak\n";
}

FRAME static void known_leak(void)
{
	sink = malloc(100);
}

int main(int argc, char **argv)
{
	(void)argv;
	for (int i = 0; i < 100; i++) {
		known_leak();
		if (argc > 1)
			sink = malloc(100);
	}
	return 0;
}
