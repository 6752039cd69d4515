/* Linked statically. Replaces its code with a copy as it starts, as servers do for huge pages. Its
 * first page stays mapped from the file, as what does not fill a huge page would. */
#include <stdint.h>
#include <sys/mman.h>

#include "program.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
extern char _init[], etext[];

int main(void)
{
	size_t page = getpagesize();
	char *start = _init + (page - (uintptr_t)_init % page);
	size_t bytes = (etext - start + page - 1) / page * page;
	char *copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mprotect(memcpy(copy, start, bytes), bytes, PROT_READ | PROT_EXEC) ||
	    mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
		return 1;
	ready();
	say("{\"allocated\":%s}", (sink = malloc(100)) ? "true" : "false");
	await_line();
	return 0;
}
