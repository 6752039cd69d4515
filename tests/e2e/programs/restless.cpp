/* restless PLUGIN [LAPS]: forks, executes, loads, throws and starts threads, lap after lap, until a
 * line comes. It exits with 1 as soon as anything goes otherwise than it does unwatched. */
#include <dlfcn.h>
#include <poll.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <vector>

#include "escapes.h"

static void expect(bool holds, const char *what)
{
	if (holds)
		return;
	say("{\"failed\":\"%s\"}", what);
	_exit(1);
}

static void fill_and_check()
{
	std::vector<std::string> texts;
	for (size_t i = 0; i < 100; i++)
		texts.emplace_back(i * 20, char(i));
	for (size_t i = 0; i < 100; i++)
		expect(texts[i] == std::string(i * 20, char(i)), "contents");
}

static void run_child(bool executes)
{
	int status;
	if (fork() == 0) {
		fill_and_check();
		if (executes)
			execl("/bin/sh", "sh", "-c", "exit 7", nullptr);
		exit(7);
	}
	expect(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7, "child");
}

static void load(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	expect(plugin, "dlopen");
	((void (*)())dlsym(plugin, "plugin_entry"))();
	dlclose(plugin);
}

static void lap(const char *plugin)
{
	std::thread worker(fill_and_check);
	expect(catch_bad_alloc(3) == 3, "throw");
	load(plugin);
	worker.join();
	expect(jump_out_of_new(3) == 3 && switch_stacks_inside_new(3) == 3, "escape");
	run_child(false);
	run_child(true);
}

int main(int argc, char **argv)
{
	pollfd input = {STDIN_FILENO, POLLIN, 0};
	long laps = argc > 2 ? atol(argv[2]) : 0;
	if (laps == 0)
		say("{}");
	do {
		lap(argv[1]);
		if (++laps % 25 == 0)
			execl(argv[0], argv[0], argv[1], std::to_string(laps).c_str(), nullptr);
	} while (poll(&input, 1, 5) == 0);
	say("{\"failed\":null}");
}
