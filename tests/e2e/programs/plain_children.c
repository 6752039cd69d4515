/* Linked into the sanitized builds of memwatch. Its children run in sandboxes that a sanitizer's
 * runtime cannot start in, so they are taken from the ordinary build. */
#include <spawn.h>
#include <stdlib.h>

__typeof__(posix_spawn) __real_posix_spawn, __wrap_posix_spawn;

int __wrap_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
	const char *plain = getenv("PLAIN_MEMWATCH");
	return __real_posix_spawn(pid, plain ? plain : path, actions, attributes, argv, envp);
}
