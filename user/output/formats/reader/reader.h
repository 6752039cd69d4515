/* Reads a saved run, or the last snapshot of a --json stream. */
#pragma once

#include "base/error.h"
#include "snapshot/snapshot.h"

/* These return null on failure. The caller frees the snapshot. */
struct snapshot *reader_load(const char *path, struct error *error);
/* Its errors continue a sentence that begins with the name of the file. On success `error`
 * is left alone, or holds a warning. */
struct snapshot *reader_parse(const char *bytes, size_t size, struct error *error);
