#include <stdlib.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/file.h"
#include "collect/elf/answers.h"
#include "collect/elf/worker.h"
#include "collect/sandbox/sandbox.h"

#define OPEN_FILES 64
#define DATA_LIMIT_BYTES (4 * GIB)
/* Ends a worker that is lost in a file after memwatch has gone. */
#define LONGEST_ANSWER_SECONDS 60

struct open_file {
	uint64_t module, used;
	int fds[CHANNEL_MAX_FDS];
	struct elf_file *file;
};

static void close_all(int *fds)
{
	EACH (fd, fds, CHANNEL_MAX_FDS)
		file_close(fd);
}

/* Takes over `fds`. The file used longest ago makes room. */
static struct elf_file *open_module(struct open_file *files, uint64_t module, int *fds)
{
	static uint64_t uses;
	struct open_file *chosen = files;
	EACH (file, files, OPEN_FILES) {
		if (file->module == module && (fds[1] < 0 || file->fds[1] >= 0)) {
			close_all(fds);
			file->used = ++uses;
			return file->file;
		}
		/* Its debug file has been found since. */
		if (file->module == module)
			file->used = 0;
		chosen = file->used < chosen->used ? file : chosen;
	}
	if (chosen->module) {
		elf_file_close(chosen->file);
		close_all(chosen->fds);
	}
	*chosen =
		(struct open_file){module, ++uses, {fds[0], fds[1]}, elf_file_open(fds[0], fds[1])};
	return chosen->file;
}

int worker_main(void)
{
	static struct open_file files[OPEN_FILES];
	static union elf_answer answer;
	if (sandbox_enter(WORKER_NAME, DATA_LIMIT_BYTES))
		return EXIT_FAILURE;

	struct elf_request request;
	int fds[CHANNEL_MAX_FDS];
	while (channel_receive(SANDBOX_CHANNEL, &request, sizeof(request), fds, -1) > 0) {
		alarm(LONGEST_ANSWER_SECONDS);
		size_t size =
			answer_request(open_module(files, request.module, fds), &request, &answer);
		alarm(0);
		channel_send(SANDBOX_CHANNEL, &answer, size, NULL);
	}
	return EXIT_SUCCESS;
}
