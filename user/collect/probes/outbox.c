#include "collect/probes/outbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/channel.h"
#include "base/file.h"
#include "base/memory.h"

/* Enough for an order and its files for every trace at once. */
#define MOST_WAITING 2048

struct letter {
	struct letter *prev, *next;
	int fd;
	size_t size;
	char message[];
};

struct outbox {
	int channel;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t posted;
	struct letter *letters;
	size_t count;
	bool stopping;
};

/* Null once the outbox is stopping and empty. */
static struct letter *take_letter(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	while (!outbox->letters && !outbox->stopping)
		pthread_cond_wait(&outbox->posted, &outbox->lock);
	struct letter *letter = outbox->letters;
	if (letter) {
		DL_DELETE(outbox->letters, letter);
		outbox->count--;
	}
	pthread_mutex_unlock(&outbox->lock);
	return letter;
}

static void *deliver(void *context)
{
	struct outbox *outbox = context;
	for (struct letter *letter; (letter = take_letter(outbox)); free(letter)) {
		int fds[CHANNEL_MAX_FDS];
		memset(fds, -1, sizeof(fds));
		fds[0] = letter->fd;
		channel_send(outbox->channel, letter->message, letter->size, fds);
		file_close(&letter->fd);
	}
	return NULL;
}

struct outbox *outbox_start(int channel)
{
	struct outbox *outbox = memory_new(1, sizeof(*outbox));
	*outbox = (struct outbox){channel, .lock = PTHREAD_MUTEX_INITIALIZER,
				  .posted = PTHREAD_COND_INITIALIZER};
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&outbox->thread, NULL, deliver, outbox);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!code)
		return outbox;
	free(outbox);
	errno = code;
	return NULL;
}

int outbox_post(struct outbox *outbox, const void *message, size_t size, int fd)
{
	int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd >= 0 && copy < 0)
		return -errno;
	pthread_mutex_lock(&outbox->lock);
	bool has_room = outbox->count < MOST_WAITING;
	if (has_room) {
		struct letter *letter = memory_new(1, sizeof(*letter) + size);
		*letter = (struct letter){.fd = copy, .size = size};
		memcpy(letter->message, message, size);
		DL_APPEND(outbox->letters, letter);
		outbox->count++;
		pthread_cond_signal(&outbox->posted);
	} else {
		file_close(&copy);
	}
	pthread_mutex_unlock(&outbox->lock);
	return has_room ? 0 : -ENOBUFS;
}

void outbox_stop(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->stopping = true;
	pthread_cond_signal(&outbox->posted);
	pthread_mutex_unlock(&outbox->lock);
	pthread_join(outbox->thread, NULL);
	free(outbox);
}
