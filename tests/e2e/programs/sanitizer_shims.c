/* Linked into the sanitized builds of memwatch. */
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>

__typeof__(posix_spawn) __real_posix_spawn, __wrap_posix_spawn;
__typeof__(pthread_clockjoin_np) __wrap_pthread_clockjoin_np;

/* ThreadSanitizer does not know that this orders two threads. */
int __wrap_pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
				const struct timespec *deadline)
{
	(void)clock, (void)deadline;
	return pthread_join(thread, result);
}

/* A sanitizer's runtime cannot start in the children's sandboxes, so they are the ordinary
 * build. */
int __wrap_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
	const char *plain = getenv("PLAIN_MEMWATCH");
	return __real_posix_spawn(pid, plain ? plain : path, actions, attributes, argv, envp);
}
