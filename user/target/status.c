#include "target/status.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* There are about 60 lines, so all that are this short fit. */
#define LONGEST_LINE_BYTES 128

int status_read(struct status_text *status, pid_t task)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/status", task);
	status->text[0] = '\0';
	FILE *file = fopen(path, "re");
	if (!file)
		return -errno;

	char *line = NULL;
	size_t capacity, used = 0;
	for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;)
		if (length <= LONGEST_LINE_BYTES && used + length < sizeof(status->text)) {
			memcpy(status->text + used, line, length);
			used += length;
		}
	int result = ferror(file) ? -ESRCH : 0;
	status->text[result ? 0 : used] = '\0';
	free(line);
	fclose(file);
	return result;
}
