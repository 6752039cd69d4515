#include "ledger/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct queued_record *backlog_new_record(const void *record, size_t size)
{
	struct queued_record *queued = memory_resize(NULL, 1, sizeof(*queued) + size);
	*queued = (struct queued_record){.size = size};
	memcpy(queued->record, record, size);
	return queued;
}

void backlog_free_records(struct queued_record *first)
{
	for (struct queued_record *next; first; first = next) {
		next = first->next;
		free(first->stack_copy);
		free(first->resolved);
		free(first);
	}
}

void backlog_append(struct backlog *backlog, struct queued_record *queued)
{
	*(backlog->first ? &backlog->last->next : &backlog->first) = queued;
	backlog->last = queued;
	backlog->bytes += queued->size + (queued->stack_copy ? queued->stack_copy->size : 0);
}

bool backlog_is_clear(const struct backlog *backlog)
{
	return !backlog->is_in_line && !backlog->is_being_read && !backlog->awaits_parent;
}

void backlog_free(struct backlog *backlog)
{
	backlog_free_records(backlog->first);
	backlog_free_records(backlog->stack_copies);
}
