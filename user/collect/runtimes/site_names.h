/* Names the addresses of the sites that a runtime reports. */
#pragma once

#include "collect/elf/worker.h"
#include "collect/runtimes/frame_table.h"
#include "collect/runtimes/reading.h"

/* Zeroed, it is empty. For one thread at a time. */
struct site_names {
	struct frame_table table;
	struct known_address *addresses;
	struct worker worker;
	bool has_failed;
};

/* Fills up to RUNTIME_MAX_SITE_FRAMES locations and returns how many, or 0 if the worker fails. */
size_t site_names_locate(struct site_names *names, const struct module *module,
			 const struct site_reading *site, struct location *locations);
/* Stops the worker until it is needed again. */
void site_names_rest(struct site_names *names);
void site_names_free(struct site_names *names);
