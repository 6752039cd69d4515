// Keeps blocks from every kind of root. Only the Tickets are lost.
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "program.h"

struct Ticket {
	virtual ~Ticket() = default;
	char text[400] = {};
};
struct Session {
	virtual ~Session() = default;
	char text[300] = {};
};
struct entry {
	entry *next;
	char text[500];
};
struct Cache {
	long hits = 0;
	entry *entries = nullptr;
};
struct Application {
	std::string name = std::string(100, 'n');
	std::unique_ptr<Cache> cache = std::make_unique<Cache>();
};

Application *application;
std::map<int, Session *> open_sessions;
thread_local entry *scratch;
void *table[3000];
entry *audit_trail;
std::deque<std::string> backlog;

static FRAME entry *chain(int length)
{
	entry *head = nullptr;
	while (length--)
		head = new entry{head, {}};
	return head;
}

static FRAME void wipe_stack()
{
	char bytes[16384];
	explicit_bzero(bytes, sizeof(bytes));
}

static void hold_in_register()
{
	entry *head = chain(3000);
	wipe_stack();
	for (;;) {
		pause();
		asm volatile("" : "+r"(head));
	}
}

static FRAME void hold_in_epoll()
{
	int ends[2];
	epoll_event event = {EPOLLIN, {chain(2500)}};
	if (pipe(ends) || epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event))
		abort();
}

static void still(char **)
{
	application = new Application;
	application->cache->entries = chain(8000);
	for (int n = 0; n < 5000; n++) {
		open_sessions[n] = new Session;
		sink = new Ticket;
	}
	sink = nullptr;
	for (void *&slot : table)
		slot = calloc(1, 1000);
	scratch = chain(2000);
	*(entry **)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) =
		chain(1000);
	hold_in_epoll();
	wipe_stack();
	std::thread holder(hold_in_register);
	pthread_setname_np(holder.native_handle(), "keeper");
	entry *volatile local = chain(4000);
	ready();
	_exit(!local);
}

static void crowded(char **arguments)
{
	const rlimit files = {17000, 17000};
	if (setrlimit(RLIMIT_NOFILE, &files))
		abort();
	for (int n = 0; n < 16500; n++)
		if (dup(STDERR_FILENO) < 0)
			abort();
	still(arguments);
}

// Threads pass blocks from hand to hand flat out, and never write to them.
static void busy(char **)
{
	static std::vector<std::atomic<void *>> slots(100000);
	for (auto &slot : slots)
		slot = calloc(1, 200);
	for (int seed = 1; seed <= 2; seed++)
		std::thread([seed] {
			std::minstd_rand random(seed);
			for (void *held = nullptr;;) {
				held = slots[random() % slots.size()].exchange(held);
				if (random() % 64 == 0) {
					free(held);
					held = calloc(1, 200);
				}
			}
		}).detach();
	ready();
}

static FRAME void record_event()
{
	audit_trail = new entry{audit_trail, {}};
}

static FRAME void issue_ticket()
{
	sink = new Ticket;
}

// A large table stands still while `step` adds a few hundred kilobytes a second.
static void grow(void (*step)())
{
	for (void *&slot : table)
		slot = calloc(1, 8000);
	say("{}");
	for (;; usleep(1000))
		step();
}

static void queue_up()
{
	backlog.emplace_back(400, 'q');
	backlog.emplace_back(400, 'q');
	backlog.pop_front();
}

int main(int argc, char **argv)
{
	const mode modes[] = {{"still", still},
			      {"crowded", crowded},
			      {"busy", busy},
			      {"keeping", [](char **) { grow(record_event); }},
			      {"queueing", [](char **) { grow(queue_up); }},
			      {"losing", [](char **) { grow(issue_ticket); }},
			      {}};
	return run_mode(modes, argc, argv);
}
