/* An allocator that has only the functions named ALLOCATE, RELEASE and MARK. */
#include <stddef.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;
static void *volatile last_released;

void *ALLOCATE(size_t size)
{
	if (size > sizeof(arena) - used)
		return NULL;
	used += (size + 15) / 16 * 16;
	return arena + sizeof(arena) - used;
}

void RELEASE(void *block)
{
	last_released = block;
}

#ifdef MARK
void MARK(void)
{
}
#endif
