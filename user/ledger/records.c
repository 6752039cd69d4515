#include "ledger/records.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "ledger/stacks.h"

/* Ended processes that wait for a reader. */
#define MOST_UNREPORTED 8192
/* A glibc block that has a mapping to itself starts after two words of header. */
#define MAPPED_BLOCK_OFFSET 16

static void take_fork(struct ledger *ledger, const struct process_record *record)
{
	const struct tracked *parent = ledger_process(ledger, record->parent_unique_id);
	struct tracked *child = ledger_note(ledger, record);
	child->forked_ns = clock_monotonic_ns();
	if (!parent)
		return;
	code_copy(&child->image->code, &parent->image->code);
	if (parent->executable) {
		free(child->executable);
		child->executable = memory_copy_text(parent->executable);
	}
	ledger->on_code(ledger->context, child);
}

static void take_exit(struct ledger *ledger, const struct exit_record *record)
{
	struct tracked *process = ledger_process(ledger, record->process.thread.unique_id);
	if (process && process->state != PROCESS_RUNNING)
		return;
	if (!process && ledger->unreported >= MOST_UNREPORTED) {
		ledger->lost.processes++;
		return;
	}
	process = ledger_note(ledger, &record->process);
	process->trace = record->trace;
	int status = record->process.exit_code;
	ledger_end(ledger, process,
		   !WIFSIGNALED(status)					       ? PROCESS_EXITED
		   : record->process.oom_victim && WTERMSIG(status) == SIGKILL ? PROCESS_OOM_KILLED
									       : PROCESS_KILLED);
}

static void take_code(struct ledger *ledger, struct image *image, const struct code_record *record)
{
	struct tracked *process = image->process;
	code_add_record(&image->code, &ledger->modules, record, ledger_live_task(ledger, image));
	if (!code_location(&image->code, record->start).module)
		ledger_scan_code(ledger, image, true);
	const struct module *module = code_location(&image->code, record->start).module;
	/* It may have ended, or executed something else, before its link in /proc was read. */
	if (!record->length && module && !ledger_live_task(ledger, image)) {
		free(process->executable);
		process->executable = memory_copy_text(module->path);
	}
	ledger->on_code(ledger->context, process);
}

static uint64_t segment_length(struct ledger *ledger, const struct image *image, uint64_t start)
{
	struct maps maps;
	if (!ledger_read_maps(ledger, image, &maps))
		return 0;
	const struct region *region = maps_find(&maps, start);
	uint64_t length = region && region->shared ? region->end - start : 0;
	maps_free(&maps);
	return length;
}

static void remove_range(struct image *image, const struct range_record *record)
{
	uint64_t start = record->removed_start, end = start + record->removed_length;
	const struct range *range = ranges_find(&image->ranges, start);
	if (record->call == CALL_SHMDT)
		end = range ? range->end : start;
	if (range && range->use == USE_WHOLE_BLOCK)
		samples_end(&image->samples, start + MAPPED_BLOCK_OFFSET);
	ranges_remove(&image->ranges, start, end, record->header.tid);
	if (record->call == CALL_MUNMAP)
		code_remove(&image->code, start, end);
}

static enum range_use use_of(const struct image *image, const struct range_record *record,
			     enum site_kind kind)
{
	if (kind == SITE_MAPPING)
		return record->call == CALL_SHMAT || record->flags & (RANGE_FILE | RANGE_NO_ACCESS)
			       ? USE_OTHER
			       : USE_PLAIN;
	return code_uses_glibc(&image->code) &&
			       (record->call == CALL_MMAP || record->call == CALL_MREMAP)
		       ? USE_WHOLE_BLOCK
		       : USE_HEAP_EXTENT;
}

/* A range that is resized with no stack stays with the callsite that it had. */
static struct callsite *callsite_of(struct ledger *ledger, struct image *image,
				    const struct range_record *record)
{
	const struct range *old = ranges_find(&image->ranges, record->removed_start);
	if (record->call == CALL_MREMAP && record->stack == STACK_LOST && old)
		return old->callsite;
	bool heap_call = record->call == CALL_BRK || record->call == CALL_MPROTECT;
	struct callsite *callsite =
		stacks_callsite(ledger, image, record->stack, heap_call ? SITE_HEAP : SITE_MAPPING);
	stacks_forget(image, record->stack);
	return callsite;
}

static void add_range(struct ledger *ledger, struct image *image, const struct range_record *record,
		      struct callsite *callsite)
{
	if (record->call == CALL_MPROTECT &&
	    (callsite->kind != SITE_HEAP || !callsite->location_count))
		return;
	uint64_t length = record->call == CALL_SHMAT
				  ? segment_length(ledger, image, record->added_start)
				  : record->added_length;
	struct range range = {record->added_start, record->added_start + length, callsite,
			      use_of(image, record, callsite->kind), .tid = record->header.tid};
	if (callsite->kind == SITE_HEAP && record->flags & RANGE_NO_ACCESS) {
		ranges_remove(&image->ranges, range.start, range.end, 0);
		return;
	}
	/* An exact trace counts the allocator's calls itself. */
	if (callsite->kind == SITE_MAPPING ||
	    (range.use == USE_WHOLE_BLOCK && !(record->flags & RANGE_IN_ALLOCATOR))) {
		callsite->calls.blocks++;
		callsite->calls.bytes += (int64_t)length;
	}
	if (!ranges_add(&image->ranges, range, record->flags & RANGE_REPLACES)) {
		ledger->lost.events++;
		image->ranges_doubtful = true;
	}
	image->ranges_doubtful |= !callsite->location_count && callsite->kind == SITE_MAPPING;
}

static void take_range(struct ledger *ledger, struct image *image,
		       const struct range_record *record)
{
	struct callsite *callsite =
		record->added_length ? callsite_of(ledger, image, record) : NULL;
	if (record->removed_length)
		remove_range(image, record);
	if (callsite)
		add_range(ledger, image, record, callsite);
}

static void take_block(struct ledger *ledger, struct image *image,
		       const struct block_record *record)
{
	if (record->mark)
		samples_mark(&image->samples, record->marked_address, record->mark);
	if (record->header.kind == RECORD_FREE) {
		samples_end(&image->samples, record->address);
		return;
	}
	struct callsite *callsite = stacks_callsite(ledger, image, record->stack, SITE_HEAP);
	stacks_forget(image, record->stack);
	callsite->calls.blocks++;
	callsite->calls.bytes += (int64_t)record->size;
	callsite->samples.from_windows = true;
	ledger->lost.blocks += !samples_add(&image->samples, callsite, record->address,
					    (int64_t)record->size, (int64_t)record->time_ns);
}

static void take_image_record(struct ledger *ledger, struct image *image, enum record_kind kind,
			      const void *record)
{
	if (kind == RECORD_CODE)
		take_code(ledger, image, record);
	else if (kind == RECORD_STACK)
		stacks_add(ledger, image, record);
	else if (kind == RECORD_STACK_COPY)
		stacks_add_copy(ledger, image, record);
	else if (kind == RECORD_RANGE)
		take_range(ledger, image, record);
	else
		take_block(ledger, image, record);
}

int records_take(void *ledger, void *record, size_t size)
{
	(void)size;
	const struct image_header *header = record;
	if (header->kind == RECORD_FORK) {
		take_fork(ledger, record);
	} else if (header->kind == RECORD_EXEC) {
		ledger_note(ledger, record)->image->began_under_watch = true;
	} else if (header->kind == RECORD_EXIT) {
		take_exit(ledger, record);
	} else {
		struct image *image = ledger_detailed_image(ledger, header->image);
		if (image)
			take_image_record(ledger, image, header->kind, record);
	}
	return 0;
}
