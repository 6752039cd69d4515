/* Allocations at the end of stacks that are hard to unwind or to name. */
#include <alloca.h>
#include <csignal>
#include <dlfcn.h>

#include "program.h"

namespace shop
{
template <typename Item> struct Basket {
	FRAME void add(int count)
	{
		sink = new Item[count];
	}
};
} // namespace shop

extern "C" {
static int allocation_line;

__attribute__((always_inline)) static inline void inlined_helper()
{
	sink = malloc(111), allocation_line = __LINE__;
}

FRAME void holds_inlined()
{
	inlined_helper();
}

FRAME void descend(int depth, size_t size)
{
	if (depth == 0)
		sink = malloc(size);
	else
		descend(depth - 1, size);
	sink = nullptr;
}

FRAME void variable_frame(size_t size)
{
	sink = alloca(size);
	descend(0, 444);
	sink = nullptr;
}

FRAME int compare(const void *, const void *)
{
	sink = malloc(555);
	return 0;
}

FRAME void on_signal(int)
{
	sink = malloc(666);
}

FRAME void walk_paths()
{
	int pair[2] = {};
	holds_inlined();
	descend(30, 222);
	descend(2000, 333);
	variable_frame(40000);
	qsort(pair, 2, sizeof(*pair), compare);
	raise(SIGUSR1);
	shop::Basket<char>().add(777);
	sink = nullptr;
}

FRAME void call_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	auto entry = (void (*)())dlsym(plugin, "plugin_entry");
	entry();
	ready();
	dlclose(plugin);
}
}

static void paths(char **)
{
	signal(SIGUSR1, on_signal);
	ready();
	walk_paths();
	say("{\"line\":%d}", allocation_line);
}

static void plugins(char **files)
{
	for (ready(); *files; files++)
		call_plugin(*files);
	say("{}");
}

int main(int argc, char **argv)
{
	static const mode modes[] = {{"paths", paths}, {"plugins", plugins}, {}};
	int status = run_mode(modes, argc, argv);
	sink = nullptr;
	return status;
}
