// C++ objects of several classes on the heap. It says, for each class, how many there are and
// where its vtable pointer lies in this file; then it adds 1,000 sessions a second.
#include <cstdint>
#include <link.h>

#include "program.h"

namespace app
{
struct Session {
	virtual ~Session() = default;
	char state[80];
};

struct Listener {
	virtual void notify()
	{
	}
};

template <typename Item, int Count> struct Pool : Session, Listener {
	Item items[Count];
};
} // namespace app

namespace
{
struct Hidden {
	virtual ~Hidden() = default;
};
} // namespace

static size_t in_file(const void *address)
{
	return (uintptr_t)address - _r_debug.r_map->l_addr;
}

template <typename Class> static void make(const char *name, int count)
{
	for (int i = 0; i < count; i++)
		sink = new Class;
	say("{\"vptr\":%zu,\"blocks\":%d,\"name\":\"%s\"}", in_file(*(void **)sink), count, name);
}

int main()
{
	make<app::Session>("app::Session", 30000);
	make<Hidden>("(anonymous namespace)::Hidden", 2000);
	make<app::Pool<long, 8>>("app::Pool<long, 8>", 5000);
	app::Listener *second_base = (app::Pool<long, 8> *)sink;
	say("{\"secondary_vptr\":%zu}", in_file(*(void **)second_base));

	// Neither freed objects nor blocks that start with other constant pointers have a type.
	static app::Listener *volatile freed[10000];
	for (auto &listener : freed)
		listener = new app::Listener;
	for (int i = 0; i < 10000; i++) {
		alignas(8) static const char text[] = "no vtable";
		sink = new const char *(text);
	}
	for (auto &listener : freed)
		operator delete(listener);
	ready();

	double start = seconds();
	for (long count = 0;; usleep(5000))
		for (; count < (seconds() - start) * 1000; count++)
			sink = new app::Session;
}
