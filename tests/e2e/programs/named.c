/* Allocates once by malloc and once by strdup, from frames of every shape, when told to. */
#include <alloca.h>
#include <stdio.h>

#include "named.h"

static void *volatile kept[2];
static volatile size_t scratch_bytes = 200;

static __attribute__((noinline)) void take_order(void)
{
	kept[0] = new_order(1); /* inlines */
}

static __attribute__((noinline)) void copy_note(void)
{
	char *note = alloca(scratch_bytes + 1);
	memset(note, 'x', scratch_bytes);
	note[scratch_bytes] = '\0';
	kept[1] = strdup(note);
}

static __attribute__((noinline, noreturn)) void serve(void)
{
	puts("{}");
	for (;;) {
		fflush(stdout);
		if (getchar() == EOF)
			_Exit(0);
		take_order();
		copy_note();
		puts("{}");
	}
}

int main(void)
{
	serve();
}
