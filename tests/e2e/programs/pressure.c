/* Ways to use up what memwatch has for all processes: its syscall hook, maps and time. */
#include <dlfcn.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "program.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* Each line is answered with the calls made so far. */
static void repeat(void (*call)(void))
{
	for (long calls = 0;; await_line()) {
		say("{\"calls\":%ld}", calls);
		while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
			for (int i = 0; i < 1000; i++, calls++)
				call();
	}
}

static void ask_for_parent(void)
{
	getppid();
}

static void syscalls(char **arguments)
{
	(void)arguments;
	repeat(ask_for_parent);
}

/* Of the calls that lock the address space, this is the quickest. */
static void unmap_nothing(void)
{
	munmap((void *)MIB, MIB);
}

static void mappings(char **arguments)
{
	(void)arguments;
	repeat(unmap_nothing);
}

FRAME static char *map_large(size_t bytes)
{
	return sink = mmap(NULL, bytes, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
}

/* The kernel may align these to huge pages. Only if their addresses are known, do the cuts fit. */
static void large_mappings(char **arguments)
{
	(void)arguments;
	ready();
	size_t kept = 0;
	for (size_t bytes = 2 * MIB; bytes <= 12 * MIB; bytes += MIB) {
		char *start = map_large(bytes);
		munmap(start, MIB / 4);
		munmap(start + bytes - MIB / 4, MIB / 4);
		kept += bytes - MIB / 2;
	}
	map_large((size_t)-1 / 4);
	say("{\"kept_bytes\":%zu}", kept);
}

static void failures(char **arguments)
{
	(void)arguments;
	ready();
	int count = 0;
	for (int flags = 0; flags < 20000; flags++)
		count += mmap(NULL, 0, PROT_READ, flags << 8 | ANONYMOUS, -1, 0) == MAP_FAILED;
	say("{\"failures\":%d}", count);
}

/* plugin PATH */
static void plugin(char **arguments)
{
	ready();
	int loads = 0;
	for (; loads < 300; loads++, usleep(3000)) {
		void *library = dlopen(arguments[0], RTLD_NOW);
		((void (*)(void))dlsym(library, "plugin_entry"))();
		dlclose(library);
	}
	say("{\"loads\":%d}", loads);
}

FRAME static void descend(int depth, long path)
{
	if (!depth) {
		sink = malloc(40);
	} else if (path % 2) {
		descend(depth - 1, path / 2);
		sink = NULL;
	} else {
		descend(depth - 1, path / 2);
		sink = stdin;
	}
}

/* Each line adds 30 stacks, which keep their blocks. */
static void stacks(char **arguments)
{
	(void)arguments;
	for (long path = 0;; path++) {
		if (path % 30 == 0)
			ready();
		descend(16, path);
	}
}

static void start_program(void)
{
	pid_t child;
	if (!posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL))
		waitpid(child, NULL, 0);
}

static void programs(char **arguments)
{
	(void)arguments;
	repeat(start_program);
}

/* A thousand children that end at once, and then one that stays. */
static void children(char **arguments)
{
	(void)arguments;
	ready();
	for (int i = 0; i < 1000; i++, wait(NULL))
		if (fork() == 0)
			_exit(execl("/bin/true", "true", NULL));
	if (fork() == 0)
		ready();
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{"syscalls", syscalls}, {"mappings", mappings}, {"large-mappings", large_mappings},
		{"programs", programs}, {"failures", failures}, {"plugin", plugin},
		{"stacks", stacks},	{"children", children}, {0}};
	return run_mode(modes, argc, argv);
}
