/* Keeps one copy of each frame that a runtime has named, for locations to point to. */
#pragma once

#include "ledger/module.h"
#include "snapshot/site.h"

#define FRAME_TABLE_MAX_FRAMES 100000

/* Zeroed, it is empty. Any thread may read a frame while another adds to the table. */
struct frame_table {
	struct kept_frame *frames;
	struct pool pool;
};

/* Frames with the same names give the same location. Once it is full, new ones have no names. */
struct location frame_table_add(struct frame_table *table, const struct frame *frame);
void frame_table_free(struct frame_table *table);
