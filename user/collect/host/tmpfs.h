/* How full the tmpfs mounts that a process sees are. */
#pragma once

#include <sys/types.h>

#include "ledger/consumers.h"

/* Replaces `list`, which comes in as the previous reading: a mount that has grown since is searched
 * for its newest file. Touches no file system that could keep it waiting. */
void tmpfs_list(struct consumer_list *list, pid_t task);
