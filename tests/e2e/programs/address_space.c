/* Programs that do unusual things to their address space. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "program.h"

#define PAGE 4096UL
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static char *checked(void *address)
{
	if (address == MAP_FAILED)
		abort();
	return address;
}

/* Defines a function that is a mapping site of its own. */
#define MAPPER(name)                                                             \
	FRAME static char *name(void *address, size_t size, int flags, int file) \
	{                                                                        \
		return checked(mmap(address, size, WRITABLE, flags, file, 0));   \
	}
MAPPER(map_region)
MAPPER(map_alias)
MAPPER(map_overlay)
MAPPER(map_holed)
MAPPER(map_odd)
MAPPER(map_to_move)
MAPPER(map_to_keep)
MAPPER(map_superblock)

static int refusal(void *address, size_t size, int flags)
{
	return mmap(address, size, WRITABLE, ANONYMOUS | flags, -1, 0) == MAP_FAILED ? errno : 0;
}

/* mappings COUNT: that many mappings of 1 MiB, all in use. */
static void mappings(char **arguments)
{
	ready();
	for (int i = atoi(arguments[0]); i > 0; i--)
		memset(map_region(NULL, MIB, ANONYMOUS, -1), 1, MIB);
	say("{}");
}

static void terabyte(char **arguments)
{
	const size_t region = (size_t)64 * 1024 * MIB;
	ready();
	for (int i = 0; i < 16; i++) {
		int file = memfd_create("region", 0);
		if (ftruncate(file, (off_t)region) != 0)
			abort();
		memset(map_region(NULL, region, MAP_SHARED | MAP_NORESERVE, file), 1, MIB);
		for (int aliases = 0; aliases < 3; aliases++)
			memset(map_alias(NULL, MIB, MAP_SHARED, file), 2, MIB);
	}
	int empty = refusal(NULL, 0, 0);
	say("{\"empty\":%d,\"vast\":%d}", empty, refusal(NULL, (size_t)-1 / 4, 0));
}

static void superblocks(char **arguments)
{
	ready();
	for (int i = 0; i < 100; i++) {
		char *superblock = map_superblock(NULL, 4 * MIB, ANONYMOUS, -1);
		madvise(superblock, 4 * MIB, MADV_NOHUGEPAGE);
		memset(superblock, 1, 5 * MIB / 2);
	}
	say("{}");
}

FRAME static char *remap(void *address, size_t size, size_t new_size, int flags, void *place)
{
	return checked(mremap(address, size, new_size, flags, place));
}

FRAME static void attach_segment(size_t size, int detach)
{
	int segment = shmget(IPC_PRIVATE, size, 0600);
	void *address = checked(shmat(segment, NULL, 0));
	shmctl(segment, IPC_RMID, NULL);
	if (detach)
		shmdt(address);
}

static void reshape(char **arguments)
{
	ready();
	char *region = map_region(NULL, 100 * PAGE, ANONYMOUS, -1);
	map_overlay(region + 10 * PAGE, 30 * PAGE, ANONYMOUS | MAP_FIXED, -1);
	munmap(map_holed(NULL, 50 * PAGE, ANONYMOUS, -1) + 20 * PAGE, 7 * PAGE + 1);
	map_odd(NULL, 2 * PAGE + 1, ANONYMOUS, -1);
	if (mremap(region, 10 * PAGE, 20 * PAGE, 0) != MAP_FAILED || munmap(region + 1, PAGE) == 0)
		abort();
	remap(map_to_move(NULL, 4 * PAGE, ANONYMOUS, -1), 4 * PAGE, 9 * PAGE,
	      MREMAP_MAYMOVE | MREMAP_FIXED, region + 60 * PAGE);
	remap(map_to_keep(NULL, 5 * PAGE, ANONYMOUS, -1), 5 * PAGE, 5 * PAGE,
	      MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
	attach_segment(6 * PAGE, 0);
	attach_segment(11 * PAGE, 1);
	say("{}");
}

/* Linked statically and at a fixed address, all that this needs lies below 4 GiB. */
static int clear_address_space(void *unused)
{
	char *const low = (char *)(1ULL << 32), *const top = (char *)0x7ffffffff000ULL;
	if (setuid(65534) != 0 || ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
		abort();
	ready();
	sink = calloc(1, 100);
	free(sink);
	if (munmap(low, top - low) != 0)
		abort();
	char *last_page = map_region(top - PAGE, PAGE, ANONYMOUS | MAP_FIXED, -1);
	memset(last_page, 0x5a, PAGE);
	say("{\"refusal\":%d}", refusal(NULL, PAGE, MAP_FIXED));
	await_line();
	for (int i = 0; i < 1000; i++) {
		sink = calloc(1, 100);
		free(sink);
	}
	size_t intact = 0;
	while (intact < PAGE && last_page[intact] == 0x5a)
		intact++;
	say("{\"intact_bytes\":%zu}", intact);
	await_line();
	return 0;
}

static void ptraced(char **arguments)
{
	static char stack[MIB] __attribute__((aligned(16)));
	int status;
	clone(clear_address_space, stack + sizeof(stack), SIGCHLD, NULL);
	wait(&status);
	say("{\"child_status\":%d}", status);
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{"mappings", mappings}, {"terabyte", terabyte}, {"superblocks", superblocks},
		{"reshape", reshape},	{"ptraced", ptraced},	{0},
	};
	return run_mode(modes, argc, argv);
}
