#include "collect/ledger/origin.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static uint64_t key_of(enum site_kind kind, const struct place *places, size_t count,
		       bool truncated)
{
	uint64_t key = mix(1 + kind, (uint64_t)truncated << 8);
	EACH (place, places, count)
		key = mix(mix(key, place->module ? place->module->id : 0), place->address);
	return key;
}

struct origin *origins_get(struct origins *origins, enum site_kind kind, const struct place *places,
			   size_t count, bool truncated)
{
	truncated &= count > 0;
	uint64_t key = key_of(kind, places, count, truncated);
	struct origin *origin;
	HASH_FIND_KEY(origins->table, key, origin);
	if (origin)
		return origin;
	if (count && HASH_COUNT(origins->table) >= origins->most)
		return origins_get(origins, kind, NULL, 0, false);

	origin = memory_new(1, sizeof(*origin) + count * sizeof(*places));
	origin->key = key;
	origin->kind = kind;
	origin->truncated = truncated;
	origin->ranges.resident_bytes = UNKNOWN;
	origin->samples.weight = 1;
	origin->place_count = count;
	if (count)
		memcpy(origin->places, places, count * sizeof(*places));
	HASH_ADD_KEY(origins->table, key, origin);
	return origin;
}

static void free_origin(struct origin *origin)
{
	trend_clear(&origin->exact_trend);
	trend_clear(&origin->range_trend);
	free(origin);
}

void origins_free(struct origins *origins)
{
	HASH_RELEASE(origins->table, free_origin);
}
