/* A file that is written beside its final name, and takes that name only once it is whole.
 * It is made with the rights of whoever called sudo, and is safe in a folder that others can
 * write. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct atomic_file {
	FILE *stream;
	const char *path;
	int folder;
	char name[40]; /* empty unless the temporary file exists */
	char buffer[64 * KIB];
};

/* Keeps `path`. Call atomic_file_close() even on failure. */
int atomic_file_open(struct atomic_file *file, const char *path, struct error *error);
/* `write_status` is 0, or the negative errno with which writing to the file failed. */
int atomic_file_commit(struct atomic_file *file, int write_status, struct error *error);
/* Removes the temporary file if it was not committed. */
void atomic_file_close(struct atomic_file *file);
