/* tenant MIB: holds that much heap. At each line it takes 32 MiB more in blocks, 1,000 objects and
 * an 8 MiB mapping, and makes a mapping call that fails. */
#include <sys/mman.h>

#include "program.h"

namespace app
{
struct Ticket {
	virtual ~Ticket() = default;
	char text[392] = {};
};

FRAME void take_blocks(size_t mib)
{
	const size_t size = 64 << 10;
	for (size_t taken = 0; taken < mib * MIB; taken += size)
		sink = memset(malloc(size), 1, size);
}

FRAME void issue_tickets()
{
	for (int i = 0; i < 1000; i++)
		sink = new Ticket;
}

FRAME void map_region(size_t size)
{
	sink = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
} // namespace app

int main(int argc, char **argv)
{
	app::take_blocks(argc > 1 ? atol(argv[1]) : 0);
	for (;;) {
		ready();
		app::take_blocks(32);
		app::issue_tickets();
		app::map_region(8 * MIB);
		app::map_region(0);
	}
}
