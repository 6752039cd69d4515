#include "output/daemon/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define BACKLOG 256

/* Returns the port, or null. */
static const char *split(const char *address, char host[NI_MAXHOST])
{
	const char *colon = strrchr(address, ':');
	if (!colon || colon - address >= NI_MAXHOST)
		return NULL;
	int length = (int)(colon - address);
	bool bracketed = address[0] == '[' && colon[-1] == ']';
	snprintf(host, NI_MAXHOST, "%.*s", length - 2 * bracketed, address + bracketed);

	const char *port = colon + 1;
	bool numeric = *port && !port[strspn(port, "0123456789")];
	if (!numeric || strtoul(port, NULL, 10) > UINT16_MAX || (!bracketed && strchr(host, ':')))
		return NULL;
	return port;
}

static int listen_on(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (address->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
		return fd;
	int result = -errno;
	file_close(&fd);
	return result;
}

/* Takes the first address of `host` whose family this machine has. */
static int open_host(const char *host, const char *port)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
	if (getaddrinfo(host, port, &hints, &found))
		return -ENXIO;
	int fd = -EADDRNOTAVAIL;
	for (struct addrinfo *at = found; at && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT);
	     at = at->ai_next)
		fd = listen_on(at);
	freeaddrinfo(found);
	return fd;
}

static void describe(struct listener *listener)
{
	struct sockaddr_storage bound = {0};
	socklen_t length = sizeof(bound);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	getsockname(listener->fd, (struct sockaddr *)&bound, &length);
	getnameinfo((struct sockaddr *)&bound, length, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(listener->address, sizeof(listener->address),
		 bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
	listener->loopback = text_starts_with(host, "127.") || strcmp(host, "::1") == 0;
}

int listener_open(struct listener *listener, const char *address, struct error *error)
{
	char host[NI_MAXHOST];
	const char *port = split(address, host);
	if (!port)
		return error_set(
			error, EINVAL,
			"cannot listen on '%s': write ADDRESS:PORT, such as 127.0.0.1:9847, "
			"[::1]:9847 or :9847",
			address);

	int fd = open_host(*host ? host : "::", port);
	if (fd == -EAFNOSUPPORT && !*host)
		fd = open_host("0.0.0.0", port);
	if (fd < 0)
		return error_set(error, -fd,
				 "cannot listen on %s: %s; choose another with --listen", address,
				 fd == -ENXIO ? "no such host" : strerror(-fd));
	listener->fd = fd;
	describe(listener);
	return 0;
}
