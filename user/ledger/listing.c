#include "ledger/listing.h"

#include <unistd.h>

#include "base/file.h"

/* A process that is ending has no memory to list, but its end is reported soon after. */
#define ROUNDS_BEFORE_MISSED 2

static void collect(void *context, const struct thread_record *record)
{
	struct listing *listing = context;
	*APPEND(listing->threads, listing->thread_count) = *record;
	if (record->kind == RECORD_PROCESS)
		*APPEND(listing->processes, listing->process_count) =
			*(const struct process_record *)record;
}

int listing_read(struct listing *listing, const struct programs *programs)
{
	*listing = (struct listing){0};
	return programs_list(programs, collect, listing);
}

static void note_listed(struct ledger *ledger, const struct process_record *record)
{
	struct tracked *process = ledger_process(ledger, record->thread.unique_id);
	if (process && (process->state != PROCESS_RUNNING || !process->rounds_unlisted))
		return;
	/* The ring may already have told of a later exec. If it lost the news, it comes here twice.
	 */
	if (process && process->image->detailed && record->image != process->record.image &&
	    record->image != process->unannounced_image) {
		process->unannounced_image = record->image;
		process->rounds_unlisted = 0;
		return;
	}
	ledger_note(ledger, record)->rounds_unlisted = 0;
}

void listing_apply(struct listing *listing, struct ledger *ledger)
{
	for (struct tracked *process = ledger->processes; process; process = process->hh.next)
		process->rounds_unlisted++;
	EACH (record, listing->processes, listing->process_count)
		note_listed(ledger, record);

	for (struct tracked *process = ledger->processes; process; process = process->hh.next) {
		process->run_ns = 0;
		if (process->state == PROCESS_RUNNING &&
		    process->rounds_unlisted > ROUNDS_BEFORE_MISSED &&
		    !ledger_live_task(ledger, process->image))
			ledger_end(ledger, process, PROCESS_EXITED);
	}
	EACH (thread, listing->threads, listing->thread_count) {
		struct tracked *process = ledger_process(ledger, thread->unique_id);
		if (process)
			process->run_ns += thread->run_ns;
	}
	free(listing->processes);
	free(listing->threads);
	*listing = (struct listing){0};
}

void listing_refine(struct tracked *process)
{
	struct process_record *record = &process->record;
	const struct {
		const char *key;
		__u64 *pages;
	} figures[] = {{"RssAnon:", &record->anon_pages},
		       {"RssFile:", &record->file_pages},
		       {"RssShmem:", &record->shmem_pages},
		       {"VmSwap:", &record->swap_pages}};
	char status[4096];
	file_read(status, sizeof(status), "/proc/%d/status", process->task);
	EACH (figure, figures, COUNT_OF(figures)) {
		int64_t kib = file_field(status, figure->key);
		if (kib >= 0)
			*figure->pages = kib * KIB / getpagesize();
	}
}
