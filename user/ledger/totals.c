#include "ledger/totals.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/kernel/batch.h"
#include "ledger/stacks.h"
#include "target/refusals.h"

#define MOST_FAILURE_KINDS 64

enum standing {
	TOO_NEW, /* its trace began after the traces were read */
	CURRENT,
	RETIRED,
};

void totals_read_traces(struct ledger *ledger)
{
	for (struct tracked *process = ledger->processes; process; process = process->hh.next)
		if (process->state == PROCESS_RUNNING)
			process->trace.unique_id = process->trace.mode = 0;
	EACH (shared, ledger->programs.traces, MAX_TRACES)
		ledger->newest_epoch = MAX(ledger->newest_epoch, shared->epoch);
	EACH (shared, ledger->programs.traces, MAX_TRACES) {
		struct tracked *process =
			shared->unique_id ? ledger_process(ledger, shared->unique_id) : NULL;
		if (process && process->state == PROCESS_RUNNING)
			process->trace = *shared;
	}
}

void totals_begin(struct ledger *ledger)
{
	for (struct tracked *process = ledger->processes; process; process = process->hh.next) {
		process->ending = process->state != PROCESS_RUNNING;
		if (process->settled)
			continue;
		const struct trace *trace = &process->trace;
		struct image *image = process->image;
		uint32_t epoch = trace->unique_id && trace->mode == TRACE_EXACT ? trace->epoch : 0;
		process->was_traced |= trace->unique_id && trace->epoch;
		image->was_sampled |= (image->exact.epoch && epoch != image->exact.epoch) ||
				      (trace->unique_id && trace->has_samples);
		if (epoch != image->exact.epoch) {
			image->exact.since_ns = clock_monotonic_ns();
			image->exact.spent_calls = (struct amount){0};
		}
		image->exact.epoch = epoch;
	}
}

static bool collect_site(void *context, const void *key, const void *value)
{
	struct totals *totals = context;
	*APPEND(totals->entries, totals->count) = (struct site_entry){
		*(const struct site_key *)key, *(const struct site_totals *)value};
	return false;
}

void totals_read_sites(struct totals *totals, const struct programs *programs)
{
	*totals = (struct totals){0};
	batch_sweep(programs->maps.sites, sizeof(struct site_key), sizeof(struct site_totals),
		    collect_site, totals);
}

static enum standing standing_of(const struct ledger *ledger, const struct image *image,
				 uint32_t epoch)
{
	if (!image || image->process->settled)
		return RETIRED;
	if (epoch == image->exact.epoch || !epoch)
		return CURRENT;
	return epoch > ledger->newest_epoch && !image->process->ending ? TOO_NEW : RETIRED;
}

static void add(struct amount *sum, int64_t bytes, int64_t blocks)
{
	sum->bytes += bytes;
	sum->blocks += blocks;
}

/* The trace with the highest peak gives the figures at the peak. */
static void note_total(struct image *image, const struct site_entry *entry, bool current)
{
	if (current)
		image->exact.total = entry->totals;
	if (entry->totals.peak_bytes > image->exact.highest.peak_bytes) {
		image->exact.highest = entry->totals;
		image->exact.highest_epoch = entry->key.epoch;
	}
}

/* True if the entry is of no more use. */
static bool note_site(struct ledger *ledger, struct image *image, const struct site_entry *entry,
		      bool current)
{
	const struct site_totals *totals = &entry->totals;
	struct callsite *callsite = stacks_callsite(ledger, image, entry->key.stack, SITE_HEAP);
	bool saved = totals->peak_serial == image->exact.highest.peak_serial;
	if (entry->key.epoch == image->exact.highest_epoch)
		add(&callsite->exact.at_peak, saved ? totals->peak_bytes : totals->live_bytes,
		    saved ? totals->peak_blocks : totals->live_blocks);

	bool spent = !current || (entry->key.stack & STACK_PROVISIONAL && totals->samples &&
				  !totals->live_blocks && !(saved && totals->peak_blocks));
	add(spent ? &callsite->calls : &callsite->exact.calls, (int64_t)totals->sampled_bytes,
	    (int64_t)totals->samples);
	if (current) {
		add(&callsite->exact.live, totals->live_bytes, totals->live_blocks);
	} else {
		/* Those that it saw freed count against the site when its samples are judged. */
		int64_t freed = MAX((int64_t)totals->samples - totals->live_blocks, 0);
		callsite->samples.offered += freed;
		callsite->samples.died += freed;
	}
	return spent;
}

/* What a full map left to no site. */
static void note_remainder(struct image *image)
{
	const struct site_totals *total = &image->exact.total;
	struct amount calls = {(int64_t)total->sampled_bytes, (int64_t)total->samples};
	struct amount live = {total->live_bytes, total->live_blocks};
	for (struct callsite *callsite = image->callsites.table; callsite;
	     callsite = callsite->hh.next) {
		add(&calls, -callsite->exact.calls.bytes, -callsite->exact.calls.blocks);
		add(&live, -callsite->exact.live.bytes, -callsite->exact.live.blocks);
	}
	add(&calls, -image->exact.spent_calls.bytes, -image->exact.spent_calls.blocks);
	if (calls.blocks <= 0)
		return;
	struct callsite *lost = callsites_get(&image->callsites, SITE_HEAP, NULL, 0, false);
	add(&lost->exact.calls, MAX(calls.bytes, 0), calls.blocks);
	add(&lost->exact.live, MAX(live.bytes, 0), MAX(live.blocks, 0));
}

static bool retire_block(void *context, const void *key, const void *value)
{
	struct ledger *ledger = context;
	const struct block_key *where = key;
	const struct block *block = value;
	struct image *image = ledger_detailed_image(ledger, where->image);
	if (standing_of(ledger, image, block->epoch) != RETIRED)
		return false;
	if (image && !image->process->settled)
		ledger->lost.blocks += !samples_add(
			&image->samples, stacks_callsite(ledger, image, block->stack, SITE_HEAP),
			where->address, (int64_t)block->size, (int64_t)block->time_ns);
	return true;
}

static void reset_exact(struct ledger *ledger)
{
	for (struct tracked *process = ledger->processes; process; process = process->hh.next) {
		struct image *image = process->image;
		if (process->settled)
			continue;
		image->exact.total = image->exact.highest = (struct site_totals){0};
		image->exact.highest_epoch = 0;
		for (struct callsite *callsite = image->callsites.table; callsite;
		     callsite = callsite->hh.next)
			memset(&callsite->exact, 0, sizeof(callsite->exact));
	}
}

/* Leaves in `totals` the entries to delete. True if blocks of retired traces remain. */
static bool apply_entries(struct totals *totals, struct ledger *ledger)
{
	EACH (entry, totals->entries, totals->count) {
		struct image *image = ledger_detailed_image(ledger, entry->key.image);
		enum standing standing = standing_of(ledger, image, entry->key.epoch);
		if (image && !image->process->settled && entry->key.stack == STACK_TOTAL &&
		    standing != TOO_NEW)
			note_total(image, entry, standing == CURRENT);
	}
	size_t doomed = 0;
	bool blocks_remain = false;
	EACH (entry, totals->entries, totals->count) {
		struct image *image = ledger_detailed_image(ledger, entry->key.image);
		enum standing standing = standing_of(ledger, image, entry->key.epoch);
		bool spent = standing == RETIRED;
		if (image && !image->process->settled && standing != TOO_NEW && entry->key.epoch &&
		    entry->key.stack != STACK_TOTAL)
			spent = note_site(ledger, image, entry, standing == CURRENT);
		if (spent && standing == CURRENT)
			add(&image->exact.spent_calls, (int64_t)entry->totals.sampled_bytes,
			    (int64_t)entry->totals.samples);
		blocks_remain |= standing == RETIRED && entry->totals.live_blocks > 0;
		if (spent)
			totals->entries[doomed++] = *entry;
	}
	totals->count = doomed;
	return blocks_remain;
}

void totals_apply(struct totals *totals, struct ledger *ledger)
{
	const struct programs *programs = &ledger->programs;
	reset_exact(ledger);
	if (apply_entries(totals, ledger) && (ledger->running || ledger->unreported))
		batch_sweep(programs->maps.blocks, sizeof(struct block_key), sizeof(struct block),
			    retire_block, ledger);
	EACH (entry, totals->entries, totals->count) {
		struct image *image = ledger_detailed_image(ledger, entry->key.image);
		if (image)
			stacks_forget(image, entry->key.stack);
		bpf_map_delete_elem(programs->maps.sites, &entry->key);
	}
	free(totals->entries);
	*totals = (struct totals){0};

	bool stacks_lost = programs_losses(programs).stacks;
	for (struct tracked *process = ledger->processes; process; process = process->hh.next)
		if (stacks_lost && !process->settled && process->image->exact.epoch)
			note_remainder(process->image);
}

static bool note_failure(void *context, const void *key, const void *value)
{
	const struct failure_key *kind = key;
	const struct failure_totals *totals = value;
	struct ledger *ledger = context;
	struct tracked *process = ledger_process(ledger, kind->unique_id);
	if (!process || process->settled)
		return true;
	struct failed_calls *found = NULL;
	EACH (failures, process->failures, process->failure_count)
		found = memcmp(&failures->key, kind, sizeof(*kind)) == 0 ? failures : found;
	if (!found && process->failure_count < MOST_FAILURE_KINDS && totals->count) {
		found = APPEND(process->failures, process->failure_count);
		found->key = *kind;
		const struct refusal refusal = {kind->call % CALL_COUNT, kind->error,
						totals->arguments,
						process->excluded ? 0 : process->task,
						process->record.mapped_pages * getpagesize()};
		refusal_explain(&refusal, found->cause, sizeof(found->cause));
	}
	if (found)
		found->count = (int64_t)totals->count;
	return false;
}

void totals_read_failures(struct ledger *ledger)
{
	uint64_t failed_calls = programs_failed_calls(&ledger->programs);
	if (failed_calls == ledger->failed_calls)
		return;
	ledger->failed_calls = failed_calls;
	batch_sweep(ledger->programs.maps.failures, sizeof(struct failure_key),
		    sizeof(struct failure_totals), note_failure, ledger);
}
