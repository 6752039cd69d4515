/* Pieces of JSON, streamed: a tree of a large snapshot would cost a gigabyte and seconds.
 * All that is written is ASCII, and is safe on a terminal and inside an HTML script element. */
#pragma once

#include <stdio.h>

#include "snapshot/snapshot.h"

/* Bytes that are not UTF-8 become the text \xNN. */
void json_put_text(FILE *out, const char *text);
void json_put_integer(FILE *out, int64_t value);

/* How to write a site's stack in some other way than as a list of frames. */
struct json_stacks {
	void (*put)(FILE *out, const struct site *site, void *context);
	void *context;
};

/* `stacks` may be null. */
void json_put_snapshot(FILE *out, const struct snapshot *snapshot,
		       const struct json_stacks *stacks);
