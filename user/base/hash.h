/* uthash, reporting exhaustion as the rest of memwatch does. */
#pragma once

#include "base/memory.h"

#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>

#define HASH_FIND_KEY(table, key, found) HASH_FIND(hh, table, &(key), sizeof(key), found)
#define HASH_ADD_KEY(table, field, item) HASH_ADD(hh, table, field, sizeof((item)->field), item)

/* Empties `table`, passing each item to `release`. */
#define HASH_RELEASE(table, release)                      \
	do {                                              \
		__typeof__(table) item_ = (table), next_; \
		HASH_CLEAR(hh, table);                    \
		for (; item_; item_ = next_) {            \
			next_ = item_->hh.next;           \
			release(item_);                   \
		}                                         \
	} while (0)
