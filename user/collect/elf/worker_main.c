#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/file.h"
#include "collect/elf/answers.h"
#include "collect/elf/worker.h"

#define NOBODY 65534
#define OPEN_FILES 64
#define DATA_LIMIT_BYTES (4 * GIB)
/* Ends a worker that is lost in a file after memwatch has gone. */
#define LONGEST_ANSWER_SECONDS 60

struct open_file {
	uint64_t module, used;
	int fds[CHANNEL_MAX_FDS];
	struct elf_file *file;
};

static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
	setrlimit(RLIMIT_DATA, &(struct rlimit){DATA_LIMIT_BYTES, DATA_LIMIT_BYTES});
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	if (geteuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
		return false;
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_DUMPABLE, 0);
}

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
		if (file->module == module) {
			close_all(fds);
			file->used = ++uses;
			return file->file;
		}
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
	sigset_t none;
	sigemptyset(&none);
	setsid();
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_NAME, WORKER_NAME);
	if (!drop_privileges())
		return EXIT_FAILURE;

	struct elf_request request;
	int fds[CHANNEL_MAX_FDS];
	while (channel_receive(STDIN_FILENO, &request, sizeof(request), fds, -1) > 0) {
		alarm(LONGEST_ANSWER_SECONDS);
		size_t size =
			answer_request(open_module(files, request.module, fds), &request, &answer);
		alarm(0);
		channel_send(STDIN_FILENO, &answer, size, NULL);
	}
	return EXIT_SUCCESS;
}
