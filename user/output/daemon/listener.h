/* The listening socket. */
#pragma once

#include <netdb.h>

#include "base/error.h"

struct listener {
	int fd;
	bool loopback;
	char address[NI_MAXHOST + NI_MAXSERV +
		     4]; /* numeric, with the port that port 0 was given */
};

/* `address` is HOST:PORT, [IPV6]:PORT, or :PORT for every address. -EINVAL if it is none. */
int listener_open(struct listener *listener, const char *address, struct error *error);
