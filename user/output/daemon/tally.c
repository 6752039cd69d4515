#include "output/daemon/tally.h"

#include <stdlib.h>
#include <string.h>

static struct tally_entry *find(const struct tally *tally, const char *labels)
{
	EACH (entry, tally->entries, tally->count)
		if (strcmp(entry->labels, labels) == 0)
			return entry;
	return NULL;
}

double *tally_sum(struct tally *tally, const char *labels, const char *other)
{
	struct tally_entry *entry = find(tally, labels);
	if (!entry && tally->count >= TALLY_MAX_ENTRIES) {
		labels = other;
		entry = find(tally, labels);
	}
	if (!entry) {
		entry = APPEND(tally->entries, tally->count);
		entry->labels = memory_copy_text(labels);
	}
	return &entry->sum;
}

void tally_clear(struct tally *tally)
{
	EACH (entry, tally->entries, tally->count)
		free(entry->labels);
	free(tally->entries);
	*tally = (struct tally){0};
}
