/* Saves a snapshot in the format that the file's name asks for. */
#pragma once

#include "base/error.h"
#include "snapshot/snapshot.h"

/* Refuses an unknown format or a path that cannot be written. Leaves nothing behind. */
int save_check(const char *path, struct error *error);
/* The file appears whole or not at all, with the rights of the user who called sudo. */
int save_snapshot(const char *path, const struct snapshot *snapshot, struct error *error);
/* For a run that cannot be had again. If `path` fails, it tries the temporary folders. That still
 * counts as a failure, and `error` says where the run is. */
int save_somewhere(const char *path, const struct snapshot *snapshot, struct error *error);
