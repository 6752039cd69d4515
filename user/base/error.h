/* Functions that can fail return 0 or a negative errno, and explain themselves in a struct
 * error. */
#pragma once

#include "base/basics.h"

/* One line: what failed, why, and the remedy. */
struct error {
	char text[512];
};

/* Fills `error` and returns `-code`. */
PRINTF_LIKE(3) int error_set(struct error *error, int code, const char *format, ...);

/* Writes "memwatch: ..." to standard error as one line, with control characters escaped. */
PRINTF_LIKE(1) void log_line(const char *format, ...);
