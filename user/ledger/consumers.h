/* The largest few slab caches or tmpfs mounts, each with its history. */
#pragma once

#include "ledger/series.h"

#define MOST_CONSUMERS 8

struct consumer_reading {
	char name[256];
	char newest_file[256]; /* in a tmpfs that has grown, the one written last; or empty */
	int64_t bytes;
};

/* Largest first. */
struct consumer_list {
	struct consumer_reading entries[MOST_CONSUMERS];
	size_t count;
};

struct consumer {
	char *name, *newest_file;
	struct series bytes;
};

/* Largest first. Zeroed, it is empty. */
struct consumers {
	struct consumer *entries;
	size_t count;
};

/* Adds it if it is among the largest. */
void consumer_list_offer(struct consumer_list *list, const char *name, int64_t bytes);
/* The list as it was last noted. */
void consumers_list(const struct consumers *consumers, struct consumer_list *list);
/* Those that are not in `list` are forgotten. */
void consumers_note(struct consumers *consumers, int64_t time_ns, const struct consumer_list *list);
void consumers_free(struct consumers *consumers);
