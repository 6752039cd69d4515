/* Preloaded into memwatch, it lets no worker start while the file that FAIL_WHILE names exists. */
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
	const char *flag = getenv("FAIL_WHILE");
	if (flag && !access(flag, F_OK) && strcmp(argv[0], "mw-worker") == 0)
		return EAGAIN;
	__typeof__(&posix_spawn) real = dlsym(RTLD_NEXT, "posix_spawn");
	return real(pid, path, actions, attributes, argv, environment);
}
