/* A small allocator, built as the seed of the ELF fuzzer. */
#include <stddef.h>

void *malloc(size_t size);
void free(void *block);
void *calloc(size_t count, size_t size);

static char pool[4096];
static size_t used;

static inline void *take(size_t size)
{
	used += size;
	return used < sizeof(pool) ? pool + used - size : NULL;
}

void *malloc(size_t size)
{
	volatile char *scratch = __builtin_alloca(size % 64 + 1);
	*scratch = 0;
	return take(size);
}

void free(void *block)
{
	if (block == pool)
		used = 0;
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size + 1);
}
