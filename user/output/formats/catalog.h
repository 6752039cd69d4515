/* Numbers distinct keys from 0, in the order that they are first seen. */
#pragma once

#include "snapshot/snapshot.h"

/* The longest name that any format but JSON shows. */
#define NAME_BYTES 4096

/* A zeroed catalog is empty. */
struct catalog {
	struct pool pool;
	struct catalog_entry *table;
	const void **keys; /* copies, by number, each followed by a null */
	size_t count;
};

uint32_t catalog_add(struct catalog *catalog, const void *key, size_t size);
/* Null counts as the empty text. */
uint32_t catalog_add_text(struct catalog *catalog, const char *text);
void catalog_free(struct catalog *catalog);
