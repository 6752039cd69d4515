#include "output/daemon/sums.h"

#include <stdlib.h>
#include <string.h>

static struct sum *find(const struct sums *sums, const char *labels)
{
	EACH (entry, sums->entries, sums->count)
		if (strcmp(entry->labels, labels) == 0)
			return entry;
	return NULL;
}

double *sums_find(struct sums *sums, const char *labels, const char *other)
{
	struct sum *entry = find(sums, labels);
	if (!entry && sums->count >= SUMS_MAX_ENTRIES) {
		labels = other;
		entry = find(sums, labels);
	}
	if (!entry) {
		entry = APPEND(sums->entries, sums->count);
		entry->labels = memory_copy_text(labels);
	}
	return &entry->value;
}

void sums_clear(struct sums *sums)
{
	EACH (entry, sums->entries, sums->count)
		free(entry->labels);
	free(sums->entries);
	*sums = (struct sums){0};
}
