/* A collector brings one kind of figure into the ledger, in three steps: it plans with the ledger's
 * lock held, reads with no lock, and applies with the lock again. Only reading may wait for a file,
 * a worker or a target. The observer has the table of collectors, and runs them. */
#pragma once

#include "collect/sources.h"

struct collection {
	struct sources *sources;
	struct ledger *ledger; /* null while reading */
	void *state;	       /* the collector's own: `state_bytes`, zeroed at first */
};

struct collector {
	const char *name;
	/* It runs once at the start of each round, in the table's order. Keep such readings
	 * short. */
	bool each_round;
	/* These many threads run it for as long as it plans work. They ask again after each round,
	 * after `period_ns` if that is not 0, and as soon as `is_urgent` says so. */
	int threads, niceness;
	int64_t period_ns;
	bool hurries_for_attended; /* while the daemon traces nothing, rounds are often enough */
	bool (*is_urgent)(const struct ledger *ledger);
	/* The first and last snapshots wait for its urgent work. */
	bool is_awaited;
	size_t state_bytes;

	/* Returns a reading with copies of what it needs, or null if nothing is due. A reading may
	 * keep a pointer to an image that it pins, but not to a process. */
	void *(*plan)(const struct collection *collection);
	void (*read)(const struct collection *collection, void *reading);
	/* Frees the reading. */
	void (*apply)(const struct collection *collection, void *reading);

	/* Optional: they free what it keeps in an image that is about to go, and in its state. */
	void (*forget)(struct image *image);
	void (*finish)(void *state);
};
