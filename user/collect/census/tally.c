#include "collect/census/tally.h"

struct tally_entry *tally_entry(struct tally *tally, uint64_t key)
{
	struct tally_entry **recent = &tally->recent[key / 16 % TALLY_RECENT], *entry = *recent;
	if (entry && entry->key == key)
		return entry;
	HASH_FIND_KEY(tally->entries, key, entry);
	if (!entry && HASH_COUNT(tally->entries) < TALLY_MAX_KEYS) {
		entry = pool_new(&tally->pool, 1, sizeof(*entry));
		entry->key = key;
		HASH_ADD_KEY(tally->entries, key, entry);
	}
	return *recent = entry;
}

void tally_add(struct tally *tally, uint64_t key, double blocks, double bytes)
{
	struct tally_entry *entry = tally_entry(tally, key);
	if (entry) {
		entry->blocks += blocks;
		entry->bytes += bytes;
	}
}

void tally_scale(struct tally *tally, double scale)
{
	for (struct tally_entry *entry = tally->entries; entry; entry = entry->hh.next) {
		entry->blocks *= scale;
		entry->bytes *= scale;
	}
}

void tally_add_overhangs(struct tally *tally, double scale)
{
	for (struct tally_entry *entry = tally->entries; entry; entry = entry->hh.next) {
		entry->blocks += entry->overhang_blocks * scale;
		entry->bytes += entry->overhang_bytes * scale;
	}
}

static double weight(const struct tally_entry *entry)
{
	return entry->blocks >= 0.5 ? entry->bytes : 0;
}

static int by_weight(const struct tally_entry *a, const struct tally_entry *b)
{
	return (weight(a) < weight(b)) - (weight(a) > weight(b));
}

size_t tally_sort(struct tally *tally)
{
	HASH_SORT(tally->entries, by_weight);
	size_t count = 0;
	for (struct tally_entry *entry = tally->entries; entry; entry = entry->hh.next)
		count += weight(entry) > 0;
	return count;
}

void tally_free(struct tally *tally)
{
	HASH_CLEAR(hh, tally->entries);
	pool_free(&tally->pool);
}
