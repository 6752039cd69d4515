/* Where the daemon's main thread posts what it knows, and the server's threads read it. */
#pragma once

#include "output/daemon/metrics.h"

struct board *board_new(void);
void board_free(struct board *board);

/* A snapshot older than `stale_ns` means that the observer hangs. */
void board_configure(struct board *board, const struct group_settings *settings, int64_t stale_ns);
/* Takes over `snapshot`. */
void board_post(struct board *board, struct snapshot *snapshot);
void board_post_status(struct board *board, const struct daemon_status *status);

bool board_is_fresh(struct board *board);
/* These two write nothing and return -EAGAIN until a snapshot has been posted. */
int board_write_metrics(struct board *board, FILE *out);
/* Calls `read` on the last snapshot. Readers take turns, but hold up no post and no scrape. */
int board_read(struct board *board, int (*read)(const struct snapshot *snapshot, void *context),
	       void *context);
