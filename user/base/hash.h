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

/* The static analyser cannot follow uthash's unlinking, nor its reading of keys as bytes. */
#ifdef __clang_analyzer__
unsigned hash_bytes(const void *key, size_t size);
#undef HASH_FUNCTION
#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size))
void hash_unlink(void *table, void *item);
#define HASH_REMOVE(table, item) hash_unlink(&(table), item)
#else
#define HASH_REMOVE(table, item) HASH_DEL(table, item)
#endif
