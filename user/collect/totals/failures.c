/* Reads BPF's counts of failed mapping calls, and finds the cause of each new kind. */
#include "collect/collectors.h"

#include <unistd.h>

#include "collect/kernel/batch.h"
#include "target/refusals.h"

#define MOST_FAILURE_KINDS 64

struct new_kind {
	struct failed_calls failed;
	struct failure_totals totals;
	struct refusal refusal;
};

struct failure_reading {
	struct ledger *ledger; /* while planning */
	struct new_kind *kinds;
	size_t count;
};

/* True if its process has gone, and so the entry is of no more use. */
static bool note_failure(void *context, const void *key, const void *value)
{
	struct failure_reading *reading = context;
	const struct failure_key *kind = key;
	const struct failure_totals *totals = value;
	struct tracked *process = ledger_process(reading->ledger, kind->unique_id);
	if (!process || process->settled)
		return true;
	EACH (known, process->tracing.failures, process->tracing.failure_count)
		if (memcmp(&known->key, kind, sizeof(*kind)) == 0) {
			known->count = (int64_t)totals->count;
			return false;
		}
	if (!totals->count || process->tracing.failure_count >= MOST_FAILURE_KINDS)
		return false;
	*APPEND(reading->kinds, reading->count) = (struct new_kind){
		{*kind, .count = (int64_t)totals->count},
		*totals,
		{kind->call % CALL_COUNT, kind->error, NULL, process->excluded ? 0 : process->task,
		 process->record.mapped_pages * getpagesize()}};
	return false;
}

static void *plan(const struct collection *collection)
{
	const struct programs *programs = &collection->sources->programs;
	uint64_t *last_count = collection->state, count = programs_failed_calls(programs);
	if (count == *last_count)
		return NULL;
	*last_count = count;
	struct failure_reading *reading = memory_new(1, sizeof(*reading));
	reading->ledger = collection->ledger;
	batch_sweep(programs->maps.failures, sizeof(struct failure_key),
		    sizeof(struct failure_totals), note_failure, reading);
	return reading;
}

static void explain(const struct collection *collection, void *context)
{
	(void)collection;
	struct failure_reading *reading = context;
	EACH (kind, reading->kinds, reading->count) {
		kind->refusal.arguments = kind->totals.arguments;
		refusal_explain(&kind->refusal, kind->failed.cause, sizeof(kind->failed.cause));
	}
}

static void apply(const struct collection *collection, void *context)
{
	struct failure_reading *reading = context;
	EACH (kind, reading->kinds, reading->count) {
		struct tracked *process =
			ledger_process(collection->ledger, kind->failed.key.unique_id);
		if (process && process->tracing.failure_count < MOST_FAILURE_KINDS)
			*APPEND(process->tracing.failures, process->tracing.failure_count) =
				kind->failed;
	}
	free(reading->kinds);
	free(reading);
}

const struct collector failures_collector = {
	"failures",   .each_round = true, .state_bytes = sizeof(uint64_t),
	.plan = plan, .read = explain,	  .apply = apply,
};
