#include "ledger/consumers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void consumer_list_offer(struct consumer_list *list, const char *name, int64_t bytes)
{
	size_t at = list->count;
	while (at && list->entries[at - 1].bytes < bytes)
		at--;
	if (at == MOST_CONSUMERS || bytes <= 0 || strlen(name) >= sizeof(list->entries->name))
		return;
	list->count = MIN(list->count + 1, MOST_CONSUMERS);
	struct consumer_reading *entry = &list->entries[at];
	memmove(entry + 1, entry, (list->count - at - 1) * sizeof(*entry));
	*entry = (struct consumer_reading){.bytes = bytes};
	snprintf(entry->name, sizeof(entry->name), "%s", name);
}

void consumers_list(const struct consumers *consumers, struct consumer_list *list)
{
	list->count = 0;
	EACH (consumer, consumers->entries, consumers->count)
		consumer_list_offer(list, consumer->name, series_latest(&consumer->bytes));
}

/* Moves it out of `consumers`, or makes a new one. */
static struct consumer take(struct consumers *consumers, const char *name)
{
	EACH (consumer, consumers->entries, consumers->count)
		if (consumer->name && strcmp(consumer->name, name) == 0) {
			struct consumer taken = *consumer;
			*consumer = (struct consumer){0};
			return taken;
		}
	return (struct consumer){.name = memory_copy_text(name)};
}

void consumers_note(struct consumers *consumers, int64_t time_ns, const struct consumer_list *list)
{
	struct consumers noted = {0};
	EACH (reading, list->entries, list->count) {
		struct consumer *consumer = APPEND(noted.entries, noted.count);
		*consumer = take(consumers, reading->name);
		series_add(&consumer->bytes, time_ns, reading->bytes);
		if (*reading->newest_file) {
			free(consumer->newest_file);
			consumer->newest_file = memory_copy_text(reading->newest_file);
		}
	}
	consumers_free(consumers);
	*consumers = noted;
}

void consumers_free(struct consumers *consumers)
{
	EACH (consumer, consumers->entries, consumers->count) {
		free(consumer->name);
		free(consumer->newest_file);
		series_clear(&consumer->bytes);
	}
	free(consumers->entries);
	*consumers = (struct consumers){0};
}
