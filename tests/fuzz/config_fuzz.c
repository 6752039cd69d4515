/* Config files, through the real table of options, so that their values are parsed too. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char path[64];
	int fd = memfd_create("config", 0);
	if (fchmod(fd, S_IRUSR) || write(fd, data, size) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	struct options options;
	struct error error = {0};
	char *arguments[] = {"memwatch", "serve", "--config", path, NULL};
	if (options_parse(&options, COUNT_OF(arguments) - 1, arguments, &error)) {
		if (!error.text[0])
			abort();
	} else if (options.observer.interval_ns <= 0 || !(options.observer.overhead_percent >= 0) ||
		   options.max_groups < 0 || options.state_limit_bytes < 0 || !options.listen ||
		   !options.state_dir) {
		abort();
	}
	options_free(&options);
	close(fd);
	return 0;
}
