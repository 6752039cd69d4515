/* The listening socket. */
#pragma once

#include <netdb.h>

#include "base/error.h"

struct listener {
	int fd;
	bool loopback;
	/* Numeric. If port 0 was asked for, it has the one that the kernel chose. */
	char address[NI_MAXHOST + NI_MAXSERV + 4];
};

/* `address` is HOST:PORT, [IPV6]:PORT, or :PORT for every address. -EINVAL if it is none. */
int listener_open(struct listener *listener, const char *address, struct error *error);
