#include "collect/holders/deposits.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define EPOLL_LINK "anon_inode:[eventpoll]"
#define DATA_KEY "data:"

struct epolls deposits_find(pid_t task)
{
	struct epolls epolls = {0};
	char path[32], link[sizeof(EPOLL_LINK)];
	snprintf(path, sizeof(path), "/proc/%d/fd", task);
	DIR *folder = opendir(path);
	if (!folder)
		return epolls;
	size_t files = 0;
	for (const struct dirent *entry;
	     files++ <= DEPOSITS_MAX_FILES && (entry = readdir(folder));)
		if (readlinkat(dirfd(folder), entry->d_name, link, sizeof(link)) ==
			    sizeof(link) - 1 &&
		    memcmp(link, EPOLL_LINK, sizeof(link) - 1) == 0)
			*APPEND(epolls.fds, epolls.count) = (int)strtol(entry->d_name, NULL, 10);
	closedir(folder);
	epolls.is_unknown = files > DEPOSITS_MAX_FILES;
	if (epolls.is_unknown)
		epolls.count = 0;
	return epolls;
}

uint64_t *deposits_read(const struct epolls *epolls, pid_t task, size_t *count)
{
	uint64_t *words = NULL;
	*count = 0;
	EACH (fd, epolls->fds, epolls->count) {
		char path[64], line[256];
		snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", task, *fd);
		FILE *file = *count < DEPOSITS_MAX ? fopen(path, "re") : NULL;
		if (!file)
			continue;
		while (*count < DEPOSITS_MAX && fgets(line, sizeof(line), file)) {
			const char *data = strstr(line, DATA_KEY);
			if (data)
				*APPEND(words, *count) =
					strtoull(data + strlen(DATA_KEY), NULL, 16);
		}
		fclose(file);
	}
	return words;
}
