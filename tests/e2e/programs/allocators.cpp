/* Every form of new, and an allocator's own entry points. Each keeps 100 blocks of 640 bytes. */
#include <alloca.h>
#include <dlfcn.h>
#include <new>

#include "program.h"

constexpr size_t SIZE = 640;
constexpr std::align_val_t ALIGNMENT{128};

struct Form {
	void *(*allocate)();
	void (*release)(void *);
};

static void *blocks[8][100];

FRAME static void allocate_all(const Form *forms, int count)
{
	for (int form = 0; form < count; form++)
		for (void *&block : blocks[form])
			block = forms[form].allocate();
}

static void exercise(const Form *forms, int count)
{
	ready();
	allocate_all(forms, count);
	say("{\"blocks\":%d}", count * 100);
	await_line();
	for (int form = 0; form < count; form++)
		for (void *block : blocks[form])
			forms[form].release(block);
	say("{}");
}

static void standard(char **)
{
	static const Form forms[] = {
		{[] { return malloc(SIZE); }, free},
		{[] { return calloc(SIZE / 8, 8); }, free},
		{[] { return aligned_alloc(128, SIZE); }, free},
		{[] { return operator new(SIZE); }, [](void *block) { operator delete(block); }},
		{[] { return operator new(SIZE); },
		 [](void *block) { operator delete(block, SIZE); }},
		{[] { return operator new[](SIZE); },
		 [](void *block) { operator delete[](block); }},
		{[] { return operator new(SIZE, std::nothrow); },
		 [](void *block) { operator delete(block, std::nothrow); }},
		{[] { return operator new(SIZE, ALIGNMENT); },
		 [](void *block) { operator delete(block, ALIGNMENT); }},
	};
	exercise(forms, 8);
}

/* own ALLOCATE RELEASE: those that take no flags or size ignore the extra arguments. */
static void own(char **names)
{
	static auto allocate = (void *(*)(size_t, int))dlsym(RTLD_DEFAULT, names[0]);
	static auto release = (void (*)(void *, size_t, int))dlsym(RTLD_DEFAULT, names[1]);
	static size_t size_or_flags = strcmp(names[1], "dallocx") == 0 ? 0 : SIZE;
	static const Form form = {[] { return allocate(SIZE, 0); },
				  [](void *block) { release(block, size_or_flags, 0); }};
	exercise(&form, 1);
}

static void texts(char **)
{
	static char text[SIZE], longer[2 * SIZE];
	memset(text, 'x', sizeof(text) - 1);
	memset(longer, 'x', sizeof(longer) - 1);
	static const Form forms[] = {{[]() -> void * { return strdup(text); }, free},
				     {[]() -> void * { return strndup(longer, SIZE - 1); }, free}};
	exercise(forms, 2);
}

/* Sizes on both sides of each allocator's thresholds, so that calls end by many exits. */
FRAME static long allocate_every_way(void **kept, int count)
{
	long bytes = 0;
	for (int i = 0; i < count; i++) {
		size_t size = 1 + (i * 7919UL) % (16UL << i % 17);
		void *passing = malloc(size);
		if (i % 5 != 4)
			free(passing);
		kept[i] = i % 5 == 0   ? malloc(size)
			  : i % 5 == 1 ? calloc(1, size)
			  : i % 5 == 2 ? aligned_alloc(64, size = (size + 63) / 64 * 64)
			  : i % 5 == 3 ? realloc(NULL, size)
				       : realloc(passing, size = i % 2 ? size * 3 : size / 2 + 1);
		bytes += (long)size;
	}
	return bytes;
}

static void sizes(char **)
{
	static void *kept[1700];
	ready();
	say("{\"blocks\":1700,\"bytes\":%ld}", allocate_every_way(kept, 1700));
	await_line();
	for (void *block : kept)
		free(block);
	say("{}");
}

/* Its stack can be followed only by the frame pointer, which the allocator may have put away. */
FRAME static void *allocate_in_variable_frame(size_t size, bool by_new)
{
	sink = alloca(size);
	return sink = by_new ? operator new(size) : malloc(size);
}

/* Of each three blocks, the first two were just freed, so that the thread's cache has them. */
FRAME static long allocate_recycled(void **kept, int count)
{
	long bytes = 0;
	for (int i = 0; i < count; i++) {
		size_t size = 1 + i * 37UL % 1000;
		if (i % 3 != 2)
			free(malloc(size));
		kept[i] = allocate_in_variable_frame(size, i % 2);
		bytes += (long)size;
	}
	return bytes;
}

static void recycled(char **)
{
	static void *kept[900];
	ready();
	say("{\"blocks\":900,\"calls\":1500,\"bytes\":%ld}", allocate_recycled(kept, 900));
}

int main(int argc, char **argv)
{
	static const mode modes[] = {{"standard", standard}, {"own", own},
				     {"texts", texts},	     {"sizes", sizes},
				     {"recycled", recycled}, {}};
	return run_mode(modes, argc, argv);
}
