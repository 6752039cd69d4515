/* Limits on the number and the time of connections. libmicrohttpd's own are not enough: at its
 * limit it turns newcomers away, and each byte that a client trickles restarts its timeout. */
#pragma once

#include <pthread.h>

#include "base/basics.h"

#define CLIENTS_MAX 64
#define CLIENTS_FIRST_REQUEST_NS (10 * SECOND)
/* To read an answer and send the next request: longer than a usual scrape interval. */
#define CLIENTS_NEXT_REQUEST_NS (90 * SECOND)

/* Zeroed but for the lock, it is empty. */
struct clients {
	pthread_mutex_t lock;
	struct client *list; /* the one that has waited longest comes first */
	size_t count;
};

/* Makes room by hanging up on the client that has gone longest without a request. */
struct client *clients_add(struct clients *clients, int fd);
void clients_note_request(struct clients *clients, struct client *client);
/* Call it before the descriptor is closed. */
void clients_remove(struct clients *clients, struct client *client);
void clients_hang_up_overdue(struct clients *clients);
