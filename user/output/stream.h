/* Where live tables and JSON lines go. A reader that hangs cannot keep memwatch from stopping. */
#pragma once

#include "base/error.h"
#include "output/formats/formats.h"

struct stream {
	int fd;
	const char *name;
	bool wrote_table;
};

/* With no `path`, writes to `standard_fd`. */
int stream_open(struct stream *stream, const char *path, int standard_fd, struct error *error);
/* Gives up with -EINTR if the reader is not reading and `stop_fd` is readable. */
int stream_write(struct stream *stream, format_function *format, const struct snapshot *snapshot,
		 int stop_fd, struct error *error);
void stream_close(struct stream *stream);
