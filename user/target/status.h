/* /proc/PID/status, whose list of groups alone may be 700 kB long. */
#pragma once

#include <sys/types.h>

#include "base/basics.h"

/* Every line but the lists too long to be figures. Read it with file_field(). */
struct status_text {
	char text[8 * KIB];
};

/* Returns 0 or a negative errno. On failure the text is empty. */
int status_read(struct status_text *status, pid_t task);
