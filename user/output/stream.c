#include "output/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "output/draft.h"
#include "output/formats/formats.h"

#define GRACE_MS 1000

/* Made as saved files are, but given its name at once so that it can be followed. */
static int open_file(struct stream *stream, const char *path, struct error *error)
{
	struct draft draft;
	int result = draft_open(&draft, path, error);
	if (!result)
		result = draft_publish(&draft, 0, error);
	stream->fd = result ? -1 : fcntl(fileno(draft.file), F_DUPFD_CLOEXEC, 0);
	draft_close(&draft);
	return result;
}

int stream_open(struct stream *stream, const char *path, int standard_fd, struct error *error)
{
	if (path && strcmp(path, "-") == 0) {
		path = NULL;
		standard_fd = STDOUT_FILENO;
	}
	*stream = (struct stream){.name = path ? path : "the output"};
	struct stat status;
	if (path && !text_starts_with(path, "/dev/") &&
	    (lstat(path, &status) || !S_ISFIFO(status.st_mode)))
		return open_file(stream, path, error);
	stream->fd = path ? open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC)
			  : fcntl(standard_fd, F_DUPFD_CLOEXEC, 0);
	return stream->fd >= 0 ? 0
			       : error_set(error, errno, "cannot write %s: %s; choose another path",
					   stream->name, strerror(errno));
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
static int write_all(int fd, const char *text, size_t size, int stop_fd)
{
	struct stat status;
	size_t step = !fstat(fd, &status) && S_ISREG(status.st_mode) ? size : PIPE_BUF;
	struct pollfd sources[] = {{.fd = fd, .events = POLLOUT},
				   {.fd = stop_fd, .events = POLLIN}};
	while (size) {
		if (poll(sources, COUNT_OF(sources), -1) > 0 && !sources[0].revents &&
		    poll(sources, 1, GRACE_MS) == 0)
			return -EINTR;
		ssize_t written = write(fd, text, MIN(size, step));
		if (written < 0 && errno != EINTR && errno != EAGAIN)
			return -errno;
		text += MAX(written, 0);
		size -= MAX(written, 0);
	}
	return 0;
}

int stream_write(struct stream *stream, int (*format)(FILE *, const struct snapshot *),
		 const struct snapshot *snapshot, int stop_fd, struct error *error)
{
	char *text = NULL;
	size_t size = 0;
	FILE *buffer = open_memstream(&text, &size);
	if (!buffer)
		memory_exhausted();
	if (stream->wrote_table)
		fputc('\n', buffer);
	stream->wrote_table = format == format_table;
	if (format(buffer, snapshot) | fclose(buffer))
		memory_exhausted();
	int result = write_all(stream->fd, text, size, stop_fd);
	free(text);
	return result ? error_set(error, -result,
				  "cannot write %s: %s; make room or choose another place",
				  stream->name, strerror(-result))
		      : 0;
}

void stream_close(struct stream *stream)
{
	file_close(&stream->fd);
}
