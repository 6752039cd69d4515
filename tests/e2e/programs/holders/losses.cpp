// Each mode loses memory in another way, most by misusing a real library, and keeps some of the
// same kind. When told, a build with LeakSanitizer has it list the lost blocks.
#include <dirent.h>
#include <jansson.h>
#include <libelf.h>
#include <lzma.h>
#include <regex.h>
#include <zlib.h>

#include <fcntl.h>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "program.h"

extern "C" int __lsan_do_recoverable_leak_check() __attribute__((weak));

static std::vector<void *> kept;

// Keeps one in three.
template <typename Make> static void lose(int count, Make make)
{
	for (int n = 0; n < count; n++) {
		sink = make(n);
		if (n % 3 == 0)
			kept.push_back((void *)sink);
	}
	sink = nullptr;
}

struct Peer {
	virtual ~Peer() = default;
	std::shared_ptr<Peer> other;
	char name[280] = {};
};

struct Link {
	Link *next;
	char text[500];
};

static void strings(char **)
{
	lose(20000, [](int n) { return strdup(std::string(100 + n % 400, 's').c_str()); });
}

static void lists(char **)
{
	lose(300, [](int) {
		Link *head = nullptr;
		for (int i = 0; i < 40; i++)
			head = new Link{head, {}};
		return head;
	});
}

static void cycles(char **)
{
	lose(9000, [](int) {
		auto one = std::make_shared<Peer>();
		one->other = std::make_shared<Peer>();
		one->other->other = one;
		return one.get();
	});
}

static void maps(char **)
{
	lose(300, [](int) {
		auto *map = new std::map<int, std::string>;
		for (int i = 0; i < 50; i++)
			(*map)[i * 7 % 50] = std::string(300, 'm');
		return map;
	});
}

static void buffers(char **)
{
	lose(300, [](int n) { return calloc(1, (n % 4 + 1) * 96 * 1024UL); });
}

static void threads(char **)
{
	for (int i = 0; i < 4; i++)
		std::thread([] {
			lose(3000, [](int n) { return calloc(1, 256 + n % 8 * 64); });
		}).join();
}

static void directories(char **)
{
	lose(300, [](int) {
		DIR *folder = opendir("/");
		close(dirfd(folder));
		return folder;
	});
}

static void patterns(char **)
{
	lose(900, [](int) {
		auto *pattern = new regex_t;
		regcomp(pattern, "^([a-z]+)@([a-z]+\\.)+(com|org)$", REG_EXTENDED);
		return pattern;
	});
}

static void deflaters(char **)
{
	lose(300, [](int) {
		auto *stream = new z_stream{};
		deflateInit2(stream, 6, Z_DEFLATED, 12, 5, Z_DEFAULT_STRATEGY);
		return stream;
	});
}

static void decoders(char **)
{
	lose(3000, [](int) {
		auto *stream = new lzma_stream{};
		return lzma_stream_decoder(stream, UINT64_MAX, 0) == LZMA_OK ? stream : nullptr;
	});
}

static void documents(char **)
{
	std::string text =
		R"({"id": 7, "tags": ["a", "b"], "body": ")" + std::string(900, 'j') + "\"}";
	lose(4500, [&](int) { return json_loads(text.c_str(), 0, nullptr); });
}

static void elf_files(char **)
{
	int fd = open("/bin/sh", O_RDONLY);
	elf_version(EV_CURRENT);
	lose(900, [&](int) { return elf_begin(fd, ELF_C_READ, nullptr); });
}

int main(int argc, char **argv)
{
	const mode modes[] = {{"strings", strings},	    {"lists", lists},
			      {"cycles", cycles},	    {"maps", maps},
			      {"buffers", buffers},	    {"threads", threads},
			      {"directories", directories}, {"patterns", patterns},
			      {"deflaters", deflaters},	    {"decoders", decoders},
			      {"documents", documents},	    {"elf_files", elf_files}};
	kept.reserve(10000);
	for (const mode &one : modes)
		if (argc > 1 && strcmp(argv[1], one.name) == 0)
			one.run(nullptr);
	ready();
	if (__lsan_do_recoverable_leak_check)
		__lsan_do_recoverable_leak_check();
	_exit(0);
}
