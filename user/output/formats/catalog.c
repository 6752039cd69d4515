#include "output/formats/catalog.h"

#include <stdalign.h>

#include "base/hash.h"

/* A large run makes millions of look-ups, each a few cache misses: keep the chains short. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 4U

struct catalog_entry {
	UT_hash_handle hh;
	uint32_t number;
	alignas(uint64_t) char key[];
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* A word at a time: uthash's own functions take several times as long on keys like ours. */
static unsigned hash_of(const uint8_t *key, size_t size)
{
	uint64_t hash = size, word;
	for (; size >= sizeof(word); key += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size--;)
		word = word << 8 | key[size];
	return (unsigned)mix(mix(hash, word), 0);
}

uint32_t catalog_add(struct catalog *catalog, const void *key, size_t size)
{
	struct catalog_entry *entry;
	unsigned hash = hash_of(key, size);
	HASH_FIND_BYHASHVALUE(hh, catalog->table, key, size, hash, entry);
	if (entry)
		return entry->number;

	entry = pool_new(&catalog->pool, 1, sizeof(*entry) + size + 1);
	entry->number = (uint32_t)catalog->count;
	memcpy(entry->key, key, size);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, catalog->table, entry->key, size, hash, entry);
	*APPEND(catalog->keys, catalog->count) = entry->key;
	return entry->number;
}

uint32_t catalog_add_text(struct catalog *catalog, const char *text)
{
	return text ? catalog_add(catalog, text, strlen(text)) : catalog_add(catalog, "", 0);
}

void catalog_free(struct catalog *catalog)
{
	HASH_CLEAR(hh, catalog->table);
	pool_free(&catalog->pool);
	free(catalog->keys);
	*catalog = (struct catalog){0};
}
