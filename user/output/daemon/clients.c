#include "output/daemon/clients.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"

struct client {
	int fd;
	bool listed;
	int64_t deadline_ns;
	struct client *prev, *next;
};

static void enlist(struct clients *clients, struct client *client, int64_t allowed_ns)
{
	client->deadline_ns = clock_monotonic_ns() + allowed_ns;
	client->listed = true;
	DL_APPEND(clients->list, client);
	clients->count++;
}

static void unlist(struct clients *clients, struct client *client)
{
	client->listed = false;
	DL_DELETE(clients->list, client);
	clients->count--;
}

/* The connection's thread wakes, and ends it. */
static void hang_up(struct clients *clients, struct client *client)
{
	/* With no lingering, an answer that was never read does not stay in the kernel. */
	setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
		   sizeof(struct linger));
	shutdown(client->fd, SHUT_RDWR);
	unlist(clients, client);
}

struct client *clients_add(struct clients *clients, int fd)
{
	struct client *client = memory_new(1, sizeof(*client));
	client->fd = fd;
	pthread_mutex_lock(&clients->lock);
	if (clients->count == CLIENTS_MAX)
		hang_up(clients, clients->list);
	enlist(clients, client, CLIENTS_FIRST_REQUEST_NS);
	pthread_mutex_unlock(&clients->lock);
	return client;
}

void clients_note_request(struct clients *clients, struct client *client)
{
	pthread_mutex_lock(&clients->lock);
	if (client->listed) {
		unlist(clients, client);
		enlist(clients, client, CLIENTS_NEXT_REQUEST_NS);
	}
	pthread_mutex_unlock(&clients->lock);
}

void clients_remove(struct clients *clients, struct client *client)
{
	pthread_mutex_lock(&clients->lock);
	if (client->listed)
		unlist(clients, client);
	pthread_mutex_unlock(&clients->lock);
	free(client);
}

void clients_hang_up_overdue(struct clients *clients)
{
	int64_t now_ns = clock_monotonic_ns();
	struct client *client, *next;
	pthread_mutex_lock(&clients->lock);
	DL_FOREACH_SAFE (clients->list, client, next)
		if (client->deadline_ns < now_ns)
			hang_up(clients, client);
	pthread_mutex_unlock(&clients->lock);
}
