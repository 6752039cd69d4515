#include "output/daemon/notify.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"

#define FEEDS_PER_TIMEOUT 4

void notify_send(const char *format, ...)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	if (!path || (*path != '/' && *path != '@') || strlen(path) >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, strlen(path));
	if (*path == '@')
		address.sun_path[0] = '\0';

	char message[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return;
	/* The queue is often full during boot, and a lost READY fails the start: wait a little. */
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 5},
		   sizeof(struct timeval));
	sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + strlen(path));
	close(fd);
}

void notify_feed_watchdog(int64_t *fed_ns)
{
	const char *timeout_us = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
	if (!timeout_us || (pid && strtol(pid, NULL, 10) != getpid()))
		return;
	int64_t now_ns = clock_monotonic_ns();
	if ((now_ns - *fed_ns) / MICROSECOND < strtoll(timeout_us, NULL, 10) / FEEDS_PER_TIMEOUT)
		return;
	notify_send("WATCHDOG=1");
	*fed_ns = now_ns;
}
