/* A file that is written beside its final name, and takes that name only once it is whole.
 * It is made with the rights of whoever called sudo, and is safe in a folder that others can write.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct draft {
	FILE *file;
	const char *path;
	int folder;
	char name[40]; /* empty unless the draft exists */
	char buffer[64 * KIB];
};

/* Keeps `path`. Call draft_close() even on failure. */
int draft_open(struct draft *draft, const char *path, struct error *error);
/* `write_status` is 0, or the negative errno with which writing to the file failed. */
int draft_publish(struct draft *draft, int write_status, struct error *error);
/* Removes a draft that was not published. */
void draft_close(struct draft *draft);
