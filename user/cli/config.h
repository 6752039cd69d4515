/* The config file: `key = value` lines, however an editor saved them. */
#pragma once

#include "base/error.h"

#define CONFIG_MAX_BYTES (256 * KIB)

/* `key` is in lower case, with dashes. Both strings last only for the call. */
typedef int config_setter(void *context, const char *key, const char *value, struct error *error);

/* Calls `set` for each key, and stops at the first error, which it prefixes with "PATH:LINE: ". */
int config_read(const char *path, config_setter *set, void *context, struct error *error);
