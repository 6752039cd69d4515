#include "output/daemon/board.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

struct board {
	pthread_mutex_t reader_turn;
	pthread_mutex_t lock; /* guards all below */
	struct snapshot *last, *being_read;
	int64_t posted_ns, stale_ns;
	struct groups groups;
	struct daemon_status status;
};

struct board *board_new(void)
{
	struct board *board = memory_new(1, sizeof(*board));
	pthread_mutex_init(&board->reader_turn, NULL);
	pthread_mutex_init(&board->lock, NULL);
	return board;
}

void board_free(struct board *board)
{
	snapshot_free(board->last);
	groups_free(&board->groups);
	free(board);
}

void board_configure(struct board *board, const struct group_settings *settings, int64_t stale_ns)
{
	pthread_mutex_lock(&board->lock);
	groups_configure(&board->groups, settings);
	board->stale_ns = stale_ns;
	pthread_mutex_unlock(&board->lock);
}

void board_post(struct board *board, struct snapshot *snapshot)
{
	pthread_mutex_lock(&board->lock);
	if (board->last != board->being_read)
		snapshot_free(board->last);
	board->last = snapshot;
	board->posted_ns = clock_monotonic_ns();
	groups_update(&board->groups, snapshot, board->posted_ns);
	pthread_mutex_unlock(&board->lock);
}

void board_post_status(struct board *board, const struct daemon_status *status)
{
	pthread_mutex_lock(&board->lock);
	board->status = *status;
	pthread_mutex_unlock(&board->lock);
}

bool board_is_fresh(struct board *board)
{
	pthread_mutex_lock(&board->lock);
	bool fresh = board->last && clock_monotonic_ns() - board->posted_ns < board->stale_ns;
	pthread_mutex_unlock(&board->lock);
	return fresh;
}

int board_write_metrics(struct board *board, FILE *out)
{
	pthread_mutex_lock(&board->lock);
	int result = board->last ? 0 : -EAGAIN;
	if (!result)
		metrics_write(out, &board->groups, board->last, &board->status);
	pthread_mutex_unlock(&board->lock);
	return result;
}

int board_read(struct board *board, int (*read)(const struct snapshot *snapshot, void *context),
	       void *context)
{
	pthread_mutex_lock(&board->reader_turn);
	pthread_mutex_lock(&board->lock);
	struct snapshot *snapshot = board->being_read = board->last;
	pthread_mutex_unlock(&board->lock);

	int result = snapshot ? read(snapshot, context) : -EAGAIN;

	pthread_mutex_lock(&board->lock);
	if (snapshot != board->last)
		snapshot_free(snapshot);
	board->being_read = NULL;
	pthread_mutex_unlock(&board->lock);
	pthread_mutex_unlock(&board->reader_turn);
	return result;
}
