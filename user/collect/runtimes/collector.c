/* Reads the managed heap of one process at a time. */
#include "collect/collectors.h"

#include <inttypes.h>

#include "base/clock.h"
#include "collect/runtimes/attachment.h"
#include "collect/runtimes/runtimes.h"
#include "collect/runtimes/site_names.h"

/* Marking a large heap takes one thread for seconds. */
#define THREADS 2
#define NICENESS 5
#define ATTENDED_PERIOD_NS (1 * SECOND)
#define PERIOD_NS (5 * SECOND)
#define DAEMON_PERIOD_NS (15 * SECOND)
#define IDLE_PERIOD_NS (60 * SECOND)
/* We rest this many times as long as a reading took, so that one process takes 2% of a CPU. */
#define REST_FACTOR 50

#define MARKING_PERIOD_NS (2 * SECOND)
#define MARKING_REST_FACTOR 20
/* Marking goes on for this long after the heap's last new high, to see whether it has stopped. */
#define MARKING_LINGERS_NS (30 * SECOND)
#define LEAST_RISE_BYTES (1 * MIB)
#define LEAST_RISE_PART 100

struct runtime_reader {
	struct attachment attachment;
	struct site_names names;
};

struct located_site {
	const struct location *locations;
	size_t count;
};

struct pass {
	struct image *image;
	struct image_handle handle;
	struct code_span span;
	struct runtime_reader *reader;
	struct runtime_reading reading;
	struct located_site *sites; /* one for each of the reading's */
	const char *unavailable;
	int64_t started_ns, cpu_ns;
};

static void take_row(struct runtime_record *record, const struct runtime *row)
{
	record->name = row->name;
	record->allocator = row->allocator;
	record->heap_name = row->heap_name;
	record->advice = row->advice;
	record->heap_is_malloc = row->heap_is_malloc;
	record->has_collector = row->has_collector;
}

static bool is_due(const struct tracked *process, const struct collector_settings *settings,
		   int64_t now)
{
	const struct runtime_record *record = &process->image->runtime;
	int64_t period_ns = settings->long_running ? DAEMON_PERIOD_NS : PERIOD_NS;
	if (process->attention.attended)
		period_ns = ATTENDED_PERIOD_NS;
	else if (process->run_ns == record->run_ns)
		period_ns = IDLE_PERIOD_NS;
	/* Reading would mark pages as used. */
	return !record->is_being_read && !cgroups_is_reclaiming(process->identity.cgroup) &&
	       now >= record->next_ns && (!record->read_ns || now >= record->read_ns + period_ns);
}

static bool wants_holders(const struct tracked *process, enum holders_policy policy, int64_t now)
{
	const struct runtime_record *record = &process->image->runtime;
	bool rises = record->marking.rose_ns && now - record->marking.rose_ns < MARKING_LINGERS_NS;
	return policy != HOLDERS_NEVER && now >= record->marking.next_ns &&
	       (policy == HOLDERS_ALWAYS || process->image->holders.is_wanted ||
		(rises && process->attention.attended));
}

static void *plan(const struct collection *collection)
{
	const struct collector_settings *settings = &collection->sources->settings;
	int64_t now = clock_monotonic_ns();
	struct tracked *chosen = NULL;
	for (struct tracked *process = collection->ledger->processes; process;
	     process = process->hh.next) {
		const struct code_span *span =
			process->selected ? runtime_span(&process->image->code) : NULL;
		if (!span)
			continue;
		const struct runtime *row = runtimes_row(span->module->summary.runtime.kind);
		take_row(&process->image->runtime, row);
		if (row->read_heap && !process->excluded && process->state == PROCESS_RUNNING &&
		    is_due(process, settings, now) &&
		    (!chosen || process->image->runtime.read_ns < chosen->image->runtime.read_ns))
			chosen = process;
	}
	if (!chosen)
		return NULL;

	struct image *image = chosen->image;
	struct runtime_record *record = &image->runtime;
	if (!record->reader)
		record->reader = memory_new(1, sizeof(*record->reader));
	record->is_being_read = true;
	record->read_ns = now;
	record->run_ns = chosen->run_ns;
	image->pins++;
	struct pass *pass = memory_new(1, sizeof(*pass));
	*pass = (struct pass){
		image,
		ledger_handle(image),
		*runtime_span(&image->code),
		record->reader,
		.reading = {.wants_holders = wants_holders(chosen, settings->holders, now),
			    .survived_bytes = UNKNOWN},
		.started_ns = now};
	return pass;
}

static void locate_sites(struct pass *pass)
{
	struct runtime_reading *reading = &pass->reading;
	pass->sites = pool_new(&reading->pool, reading->site_count + 1, sizeof(*pass->sites));
	for (size_t i = 0; i < reading->site_count; i++) {
		struct location locations[RUNTIME_MAX_SITE_FRAMES];
		const struct site_reading *site = &reading->sites[i];
		size_t count =
			site_names_locate(&pass->reader->names, pass->span.module, site, locations);
		pass->sites[i] = (struct located_site){
			pool_copy(&reading->pool, locations, count, sizeof(*locations)), count};
		/* A part of the sites would make the others seem to have gone. */
		if (!count && site->address_count)
			reading->has_sites[site->kind] = false;
	}
	site_names_rest(&pass->reader->names);
}

static void read_heap(const struct collection *collection, void *context)
{
	struct pass *pass = context;
	struct attachment *attachment = &pass->reader->attachment;
	struct runtime_process process;
	int64_t cpu_ns = clock_thread_cpu_ns();
	if (runtime_process_open(&process, &pass->span, pass->handle.task)) {
		pass->unavailable = "its memory may not be read; memwatch needs CAP_SYS_PTRACE";
	} else {
		pass->unavailable = attachment_ensure(attachment, &process);
		if (!pass->unavailable)
			pass->unavailable = attachment->row->read_heap(attachment->state, &process,
								       &pass->reading);
		runtime_process_close(&process);
	}
	pass->cpu_ns = clock_thread_cpu_ns() - cpu_ns;
	/* Checked afterwards, since it may exec or end meanwhile. */
	pass->handle.task = sources_live_task(collection->sources, pass->handle);
	if (pass->handle.task)
		locate_sites(pass);
}

static void enter_sites(struct runtime_record *record, const struct pass *pass)
{
	const struct runtime_reading *reading = &pass->reading;
	for (size_t i = 0; i < reading->site_count; i++)
		if (reading->has_sites[reading->sites[i].kind] && pass->sites[i].count)
			runtime_note_site(record, reading->sites[i].kind, pass->sites[i].locations,
					  pass->sites[i].count, pass->started_ns,
					  reading->sites[i].amount);
	for (enum runtime_site_kind kind = 0; kind < RUNTIME_SITE_KIND_COUNT; kind++)
		if (reading->has_sites[kind])
			runtime_end_sites(record, kind, pass->started_ns);
	record->sample_bytes = reading->sample_bytes;
}

static struct holder holder_of(struct pool *pool, const struct site_reading *site,
			       const struct frame *frame)
{
	const char *name = frame->function ? pool_text(pool, frame->function)
					   : pool_format(pool, "+0x%" PRIx64, frame->offset);
	const char *type = pool_text(pool, site->type);
	if (site->kind == RUNTIME_STACKS)
		name = runtime_is_main_goroutine(frame)
			       ? "the main goroutine"
			       : pool_format(pool, "goroutines from %s", name);
	return (struct holder){
		.root = site->kind == RUNTIME_STACKS ? ROOT_STACK : ROOT_GLOBAL,
		.module = site->kind == RUNTIME_STACKS ? NULL : pool_text(pool, frame->module),
		.path = pool_copy(pool, &name, 1, sizeof(name)),
		.path_count = 1,
		.types = pool_copy(pool, &type, 1, sizeof(type)),
		.type_count = type ? 1 : 0,
		.bytes = site->amount.live_bytes,
		.blocks = site->amount.live_blocks,
		.block_bytes = UNKNOWN};
}

static int by_bytes(const void *left, const void *right)
{
	const struct holder *a = left, *b = right;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Two words of one variable, or two `go` statements of one function, make one holder. */
static void add_holder(struct holder_list *list, struct holder holder)
{
	EACH (known, list->items, list->count)
		if (strcmp(*known->path, *holder.path) == 0) {
			known->bytes += holder.bytes;
			known->blocks += holder.blocks;
			return;
		}
	list->items[list->count++] = holder;
}

static void enter_holders(struct image *image, const struct pass *pass)
{
	const struct runtime_reading *reading = &pass->reading;
	struct holder_list list = {pass->started_ns, reading->holders_unavailable,
				   "a collector frees what nothing points to",
				   .heap_bytes = reading->marked_bytes};
	list.items = pool_new(&list.pool, reading->site_count + 1, sizeof(*list.items));
	for (size_t i = 0; i < reading->site_count; i++)
		if (reading->sites[i].kind >= RUNTIME_VARIABLE && pass->sites[i].count)
			add_holder(&list, holder_of(&list.pool, &reading->sites[i],
						    pass->sites[i].locations->named));
	qsort(list.items, list.count, sizeof(*list.items), by_bytes);
	holders_note(&image->holders, HOLDERS_OF_RUNTIME, &list);
}

/* A leak sets new highs for ever, and garbage only until it is first collected. */
static void note_high(struct runtime_record *record, int64_t allocated_bytes, int64_t now)
{
	int64_t highest = record->marking.highest_bytes;
	if (allocated_bytes < highest + MAX(LEAST_RISE_BYTES, highest / LEAST_RISE_PART))
		return;
	record->marking.highest_bytes = allocated_bytes;
	record->marking.rose_ns = highest ? now : 0;
}

static void enter(struct image *image, const struct pass *pass, const struct runtime *row)
{
	struct runtime_record *record = &image->runtime;
	const struct runtime_reading *reading = &pass->reading;
	if (pass->unavailable) {
		heaps_note(&image->heaps,
			   &(struct heap_reading){row->allocator, pass->unavailable,
						  .totals.taken_ns = pass->started_ns});
		return;
	}
	EACH (heap, reading->heaps, reading->heap_count)
		heaps_note(&image->heaps, heap);
	if (!row->has_collector)
		series_add(&record->survived_bytes, pass->started_ns,
			   reading->heaps->totals.in_use_bytes);
	else if (reading->collection != record->collection)
		series_add(&record->survived_bytes, pass->started_ns, reading->survived_bytes);
	record->collection = reading->collection;
	if (reading->has_sites[RUNTIME_VARIABLE])
		series_add(&record->marked_bytes, pass->started_ns, reading->marked_bytes);
	note_high(record, reading->allocated_bytes, pass->started_ns);
	enter_sites(record, pass);
	if (reading->has_sites[RUNTIME_VARIABLE] || reading->holders_unavailable)
		enter_holders(image, pass);
}

static void apply(const struct collection *collection, void *context)
{
	(void)collection;
	struct pass *pass = context;
	struct runtime_record *record = &pass->image->runtime;
	int64_t now = clock_monotonic_ns();
	if (pass->handle.task)
		enter(pass->image, pass, runtimes_row(pass->span.module->summary.runtime.kind));
	if (pass->reading.has_sites[RUNTIME_VARIABLE] || pass->reading.holders_unavailable)
		record->marking.next_ns =
			now + MAX(MARKING_PERIOD_NS, MARKING_REST_FACTOR * pass->cpu_ns);
	else
		record->next_ns = now + REST_FACTOR * pass->cpu_ns;
	record->is_being_read = false;
	pass->image->pins--;
	runtime_reading_free(&pass->reading);
	free(pass);
}

static void forget(struct image *image)
{
	struct runtime_reader *reader = image->runtime.reader;
	runtime_record_free(&image->runtime);
	if (!reader)
		return;
	attachment_end(&reader->attachment);
	site_names_free(&reader->names);
	free(reader);
}

const struct collector runtimes_collector = {
	"runtimes",   .threads = THREADS, .niceness = NICENESS, .period_ns = ATTENDED_PERIOD_NS / 2,
	.plan = plan, .read = read_heap,  .apply = apply,	.forget = forget,
};
