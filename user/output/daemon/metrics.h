/* The page that Prometheus scrapes. */
#pragma once

#include <stdio.h>

#include "output/daemon/groups.h"

/* What the daemon knows of itself. */
struct daemon_status {
	int64_t reports_saved, reports_not_saved;
	bool reload_failed;
};

void metrics_write(FILE *out, const struct groups *groups, const struct snapshot *snapshot,
		   const struct daemon_status *status);
