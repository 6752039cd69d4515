#include "output/formats/catalog.h"

#include <stdalign.h>

#include "base/hash.h"

struct catalog_entry {
	UT_hash_handle hh;
	uint32_t number;
	alignas(uint64_t) char key[];
};

uint32_t catalog_add(struct catalog *catalog, const void *key, size_t size)
{
	struct catalog_entry *entry;
	HASH_FIND(hh, catalog->table, key, size, entry);
	if (entry)
		return entry->number;

	entry = arena_new(&catalog->arena, 1, sizeof(*entry) + size + 1);
	entry->number = (uint32_t)catalog->count;
	memcpy(entry->key, key, size);
	HASH_ADD_KEYPTR(hh, catalog->table, entry->key, size, entry);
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
	arena_free(&catalog->arena);
	free(catalog->keys);
	*catalog = (struct catalog){0};
}
