/* Reads the kernel's accounts of the host's memory. `root` goes before each path. */
#pragma once

#include "ledger/host.h"

/* Leaves the trends, lists and findings empty. The total is UNKNOWN if nothing could be read. */
void counters_read(struct system_info *system, const char *root,
		   const struct host_settings *settings);
void counters_read_settings(struct host_settings *settings, const char *root);
/* The kernel walks its lists of partly filled slabs for this, so ask seldom. */
void counters_read_slab_caches(struct consumer_list *caches, const char *root);
