/* Every form of new, and an allocator's own entry points. Each keeps 100 blocks of 640 bytes. */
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

int main(int argc, char **argv)
{
	static const mode modes[] = {{"standard", standard}, {"own", own}, {}};
	return run_mode(modes, argc, argv);
}
