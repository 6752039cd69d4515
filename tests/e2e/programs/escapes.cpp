/* Leaves the allocator by each unusual way, then allocates as usual. */
#include "escapes.h"

FRAME static void afterwards()
{
	for (int i = 0; i < 10; i++)
		sink = operator new(1234);
}

int main()
{
	ready();
	int caught = catch_bad_alloc(100);
	int jumps = jump_out_of_new(100);
	int switches = switch_stacks_inside_new(100);
	afterwards();
	say("{\"caught\":%d,\"jumps\":%d,\"switches\":%d}", caught, jumps, switches);
	await_line();
}
