#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "output/formats/catalog.h"
#include "output/formats/formats.h"
#include "output/formats/paragraph.h"
#include "snapshot/amount.h"
#include "snapshot/headline.h"

#define FEW_PROCESSES 4
#define MAX_FRAMES 32
#define MAX_PEAK_SITES 5
#define MAX_HEAP_ROWS 8
#define EXACT_SIZE_BYTES (64 * KIB) /* smaller blocks are known by their exact size */
#define BAR_COLUMNS 40
#define STACK_INDENT 13

struct table {
	FILE *out;
	const struct snapshot *snapshot;
	bool changes; /* the figures are differences */
};

static struct short_text marked(const struct table *table, struct short_text figure, int64_t value,
				bool estimated)
{
	struct short_text out;
	snprintf(out.text, sizeof(out.text), "%s%s%.29s", estimated && value != UNKNOWN ? "~" : "",
		 table->changes && value > 0 ? "+" : "", figure.text);
	return out;
}

static struct short_text bytes(const struct table *table, int64_t value, bool estimated)
{
	return marked(table, text_bytes(value), value, estimated);
}

static struct short_text count(const struct table *table, int64_t value, bool estimated)
{
	return marked(table, text_count(value), value, estimated);
}

static struct short_text block_rate(double blocks_per_second)
{
	struct short_text out = {"-"};
	if (fabs(blocks_per_second) < 0.05)
		out = (struct short_text){"0"};
	else if (fabs(blocks_per_second) < 1e15)
		snprintf(out.text, sizeof(out.text), "%+.*f/s", fabs(blocks_per_second) < 10,
			 blocks_per_second);
	return out;
}

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static void add_bytes(const struct table *table, struct paragraph *line, const char *label,
		      int64_t value, bool estimated)
{
	if (value != UNKNOWN)
		paragraph_add(line, "%s %s", label, bytes(table, value, estimated).text);
}

static void add_count(const struct table *table, struct paragraph *line, const char *label,
		      int64_t value)
{
	if (value != UNKNOWN)
		paragraph_add(line, "%s %s", label, count(table, value, false).text);
}

static void add_growth(struct paragraph *line, double bytes_per_second)
{
	if (!isnan(bytes_per_second))
		paragraph_add(line, "growth %s", text_rate(bytes_per_second).text);
}

static void print_header(const struct table *table)
{
	const struct snapshot *snapshot = table->snapshot;
	const struct observer_info *observer = &snapshot->observer;
	struct paragraph line = {0};
	paragraph_add(&line, "%s on %s", text_time(snapshot->time_ms).text,
		      or_dash(snapshot->host));
	if (!isnan(observer->cpu_percent))
		paragraph_add(&line, "own CPU %.1f%%", observer->cpu_percent);
	if (observer->resident_bytes != UNKNOWN)
		paragraph_add(&line, "resident %s", text_bytes(observer->resident_bytes).text);
	if (observer->map_bytes != UNKNOWN)
		paragraph_add(&line, "maps %s", text_bytes(observer->map_bytes).text);
	paragraph_print(table->out, "memwatch", "%s", line.text);

	static const char *const names[] = {"blocks", "stacks", "events", "processes"};
	const int64_t losses[] = {observer->lost.blocks, observer->lost.stacks,
				  observer->lost.events, observer->lost.processes};
	struct paragraph lost = {0};
	for (size_t i = 0; i < COUNT_OF(losses); i++)
		if (losses[i] > 0)
			paragraph_add(&lost, "%" PRId64 " %s", losses[i], names[i]);
	paragraph_print(table->out, "Lost", "%s", lost.text);
	if (snapshot->command)
		paragraph_print(table->out, "Command", "%s", snapshot->command);
	if (snapshot->base)
		paragraph_print(table->out, "Base", "sizes and counts are changes since %s",
				snapshot->base);
}

static void print_footprint(const struct table *table, const struct process *process)
{
	const struct footprint *footprint = &process->footprint;
	struct paragraph line = {0}, kinds = {0};
	add_bytes(table, &line, "resident", footprint->resident_bytes, false);
	add_growth(&line, footprint->growth_bytes_per_second);
	add_bytes(table, &line, "peak", footprint->peak_resident_bytes, false);
	add_bytes(table, &line, "mapped", footprint->mapped_bytes, false);
	add_bytes(table, &line, "swap", footprint->swap_bytes, false);
	paragraph_print(table->out, "Footprint", "%s", line.text);
	add_bytes(table, &kinds, "anonymous", footprint->anon_bytes, false);
	add_bytes(table, &kinds, "files", footprint->file_bytes, false);
	add_bytes(table, &kinds, "shared", footprint->shmem_bytes, false);
	add_bytes(table, &kinds, "proportional", footprint->proportional_bytes, false);
	paragraph_print(table->out, "", "%s", kinds.text);
	if (process->limit_bytes != UNKNOWN)
		paragraph_print(table->out, "Limit", "its cgroup uses %s of %s",
				text_bytes(process->limit_used_bytes).text,
				text_bytes(process->limit_bytes).text);
}

static void print_breakdown(const struct table *table, const struct process *process)
{
	const struct resident_breakdown *breakdown = &process->breakdown;
	const struct {
		const char *name;
		int64_t bytes;
		bool estimated;
	} parts[] = {
		{"heap in use", breakdown->heap_in_use_bytes, process->heap.estimated},
		{"heap held free", breakdown->heap_free_bytes, process->heap.estimated},
		{"mappings", breakdown->mappings_bytes, false},
		{"stacks", breakdown->stacks_bytes, false},
		{"files", breakdown->files_bytes, false},
		{"shared", breakdown->shared_bytes, false},
		{"other", breakdown->other_bytes, false},
	};
	const char *label = "Resident";
	EACH (part, parts, COUNT_OF(parts)) {
		if (part->bytes == UNKNOWN || !part->bytes)
			continue;
		fprintf(table->out, "%-*s%-15s%11s", PARAGRAPH_INDENT, label, part->name,
			bytes(table, part->bytes, part->estimated).text);
		double share = (double)part->bytes / (double)process->footprint.resident_bytes;
		if (!table->changes && process->footprint.resident_bytes > 0 && share > 0 &&
		    share <= 1) {
			fprintf(table->out, " %3.0f%%", share * 100);
			for (long i = 0; i < lround(share * BAR_COLUMNS); i++)
				fputs(i ? "#" : "  #", table->out);
		}
		fputc('\n', table->out);
		label = "";
	}
}

static void print_heap(const struct table *table, const struct heap *heap)
{
	struct paragraph line = {0};
	if (heap->allocator)
		paragraph_add(&line, "%s", heap->allocator);
	add_bytes(table, &line, "in use", heap->in_use_bytes, heap->estimated);
	add_growth(&line, heap->growth_bytes_per_second);
	add_bytes(table, &line, "free but held", heap->free_bytes, heap->estimated);
	if (heap->age_seconds >= 2)
		paragraph_add(&line, "read %s ago", text_duration(heap->age_seconds).text);
	paragraph_print(table->out, "Heap", "%s", line.text);
}

static void print_tracing(const struct table *table, const struct tracing *tracing)
{
	struct paragraph line = {0};
	paragraph_add(&line, "%s", tracing_mode_names[tracing->mode]);
	if (!isnan(tracing->overhead_percent))
		paragraph_add(&line, "cost %.2f%% of its time", tracing->overhead_percent);
	add_count(table, &line, "allocations seen", tracing->allocations);
	add_count(table, &line, "frees", tracing->frees);
	if (tracing->unmatched_frees)
		add_count(table, &line, "unmatched frees", tracing->unmatched_frees);
	paragraph_print(table->out, "Tracing", "%s", line.text);
	if (tracing->reason)
		paragraph_print(table->out, "", "%s", tracing->reason);
	if (tracing->hooked)
		paragraph_print(table->out, "Hooked", "%s", tracing->hooked);
}

static void print_calls(const struct table *table, const struct process *process)
{
	const struct syscall_counts *calls = &process->syscalls;
	struct paragraph line = {0};
	add_count(table, &line, "mmap", calls->mmap);
	add_count(table, &line, "munmap", calls->munmap);
	add_count(table, &line, "mremap", calls->mremap);
	add_count(table, &line, "brk", calls->brk);
	if (calls->shmat || calls->shmdt) {
		add_count(table, &line, "shmat", calls->shmat);
		add_count(table, &line, "shmdt", calls->shmdt);
	}
	paragraph_print(table->out, "Calls", "%s", line.text);
	EACH (failure, process->failures, process->failure_count)
		paragraph_print(table->out, "Failed", "%s x %s with %s: %s",
				text_count(failure->count).text, or_dash(failure->call),
				or_dash(failure->errno_name),
				failure->cause ? failure->cause : "cause unknown");
}

static void print_stack(FILE *out, const struct site *site)
{
	EACH (frame, site->frames, MIN(site->frame_count, MAX_FRAMES)) {
		/* A site of one frame has that frame as its headline. */
		struct site alone = {.frames = frame, .frame_count = 1};
		char name[NAME_BYTES];
		fprintf(out, "%*s", STACK_INDENT, "");
		paragraph_print_fitted(out, headline_text(name, sizeof(name), &alone),
				       PARAGRAPH_COLUMNS - STACK_INDENT);
		fputc('\n', out);
	}
	if (site->frame_count > MAX_FRAMES)
		fprintf(out, "%*s(%zu more frames)\n", STACK_INDENT, "",
			site->frame_count - MAX_FRAMES);
	if (site->truncated)
		fprintf(out, "%*s(truncated)\n", STACK_INDENT, "");
}

/* Sites below this size are listed without their stacks. */
static double minor_bytes(enum site_kind kind, const struct site *sites, size_t site_count)
{
	double largest = 0;
	EACH (site, sites, site_count)
		if (site->kind == kind && site->frame_count && site->live_bytes != UNKNOWN)
			largest = fmax(largest, fabs((double)site->live_bytes));
	return largest / 100;
}

static void print_sites(const struct table *table, const char *title, enum site_kind kind,
			const struct site *sites, size_t site_count)
{
	bool heap = kind == SITE_HEAP;
	double minor = minor_bytes(kind, sites, site_count);
	EACH (site, sites, site_count) {
		if (site->kind != kind)
			continue;
		if (title)
			fprintf(table->out, "\n%11s%11s%13s%9s  %s\n", heap ? "LIVE" : "MAPPED",
				heap ? "BLOCKS" : "RESIDENT", "GROWTH", "CALLS", title);
		title = NULL;
		struct short_text second =
			heap ? count(table, site->live_blocks, site->estimated)
			     : bytes(table, site->resident_bytes, site->estimated);
		int used = fprintf(table->out, "%11s%11s%13s%9s  %s",
				   bytes(table, site->live_bytes, site->estimated).text,
				   second.text, text_rate(site->growth_bytes_per_second).text,
				   count(table, site->samples, false).text,
				   site->suspect ? "SUSPECT " : "");
		char name[NAME_BYTES];
		paragraph_print_fitted(table->out, headline_text(name, sizeof(name), site),
				       PARAGRAPH_COLUMNS - used);
		fputc('\n', table->out);
		if (site->suspect || site->live_bytes == UNKNOWN ||
		    fabs((double)site->live_bytes) >= minor)
			print_stack(table->out, site);
	}
}

static double live_heap_bytes(const struct site *sites, size_t site_count)
{
	double sum = 0;
	EACH (site, sites, site_count)
		if (site->kind == SITE_HEAP && site->live_bytes != UNKNOWN)
			sum += (double)site->live_bytes;
	return sum;
}

static void print_peak_sites(const struct table *table, const struct process *process)
{
	const struct peak *peak = &process->peak;
	/* A heap that is still about at its peak would only be listed twice. */
	if (live_heap_bytes(peak->sites, peak->site_count) >
	    1.05 * live_heap_bytes(process->sites, process->site_count))
		print_sites(table, "HEAP SITE AT THE PEAK", SITE_HEAP, peak->sites,
			    MIN(peak->site_count, MAX_PEAK_SITES));
}

static void print_heap_row(const struct table *table, const struct heap *heap,
			   const struct heap_type *row)
{
	int used = fprintf(table->out, "%11s%11s%13s  ",
			   bytes(table, row->bytes, heap->estimated).text,
			   count(table, row->blocks, heap->estimated).text,
			   block_rate(row->growth_blocks_per_second).text);
	paragraph_print_fitted(table->out, row->name, PARAGRAPH_COLUMNS - used);
	fputc('\n', table->out);
}

static void print_heap_title(FILE *out, const char *title, size_t rows)
{
	if (!rows)
		return;
	fprintf(out, "\n%11s%11s%13s  %s", "BYTES", "BLOCKS", "GROWTH", title);
	if (rows > MAX_HEAP_ROWS)
		fprintf(out, " (top %d of %zu)", MAX_HEAP_ROWS, rows);
	fputc('\n', out);
}

static void print_heap_contents(const struct table *table, const struct heap *heap)
{
	print_heap_title(table->out, "BLOCK SIZE", heap->size_count);
	EACH (size, heap->sizes, MIN(heap->size_count, MAX_HEAP_ROWS)) {
		struct short_text name = text_bytes(size->size_bytes);
		if (size->size_bytes >= 0 && size->size_bytes < EXACT_SIZE_BYTES)
			snprintf(name.text, sizeof(name.text), "%" PRId64 " B", size->size_bytes);
		struct heap_type row = {name.text, size->blocks,
					amount_multiply(size->size_bytes, size->blocks),
					size->growth_blocks_per_second};
		print_heap_row(table, heap, &row);
	}
	print_heap_title(table->out, "TYPE", heap->type_count);
	EACH (type, heap->types, MIN(heap->type_count, MAX_HEAP_ROWS))
		print_heap_row(table, heap, type);
}

static void print_process(const struct table *table, const struct process *process)
{
	FILE *out = table->out;
	struct paragraph line = {0};
	paragraph_add(&line, "%d %s", process->pid, or_dash(process->name));
	paragraph_add(&line, "%s", process_state_names[process->state]);
	if (process->executable)
		paragraph_add(&line, "%s", process->executable);
	if (process->cgroup)
		paragraph_add(&line, "cgroup %s", process->cgroup);
	fputc('\n', out);
	paragraph_print(out, "Process", "%s", line.text);
	EACH (finding, process->findings, process->finding_count)
		paragraph_print(out, "FINDING", "%s: %s", finding_kind_names[finding->kind],
				or_dash(finding->message));

	print_footprint(table, process);
	print_breakdown(table, process);
	print_heap(table, &process->heap);
	if (process->peak.time_ms != UNKNOWN)
		paragraph_print(out, "Heap peak", "%s at %s",
				bytes(table, process->peak.heap_bytes, false).text,
				text_time(process->peak.time_ms).text);
	print_tracing(table, &process->tracing);
	print_calls(table, process);
	EACH (entry, process->unavailable, process->unavailable_count)
		paragraph_print(out, entry == process->unavailable ? "Unknown" : "", "%s: %s",
				entry->field, or_dash(entry->reason));

	print_sites(table, "HEAP SITE", SITE_HEAP, process->sites, process->site_count);
	print_peak_sites(table, process);
	print_sites(table, "MAPPING SITE", SITE_MAPPING, process->sites, process->site_count);
	print_heap_contents(table, &process->heap);
}

static void print_row(const struct table *table, const struct process *process)
{
	const struct heap *heap = &process->heap;
	int used = fprintf(table->out, "%7d%10s%13s%11s%11s%10s%10s %-7s %s", process->pid,
			   bytes(table, process->footprint.resident_bytes, false).text,
			   text_rate(process->footprint.growth_bytes_per_second).text,
			   bytes(table, heap->in_use_bytes, heap->estimated).text,
			   bytes(table, heap->free_bytes, heap->estimated).text,
			   bytes(table, process->footprint.mapped_bytes, false).text,
			   bytes(table, process->footprint.swap_bytes, false).text,
			   tracing_mode_names[process->tracing.mode],
			   process->finding_count ? "! " : "");
	paragraph_print_fitted(table->out, process->name, MAX(PARAGRAPH_COLUMNS - used, 15));
	if (process->state != PROCESS_RUNNING)
		fprintf(table->out, " (%s)", process_state_names[process->state]);
	fputc('\n', table->out);
}

static int by_resident_bytes(const void *left, const void *right)
{
	const struct process *a = *(const struct process *const *)left;
	const struct process *b = *(const struct process *const *)right;
	if (a->footprint.resident_bytes != b->footprint.resident_bytes)
		return a->footprint.resident_bytes > b->footprint.resident_bytes ? -1 : 1;
	return (a->pid > b->pid) - (a->pid < b->pid);
}

static void print_many(const struct table *table)
{
	size_t total = table->snapshot->process_count;
	const struct process **order = memory_new(total, sizeof(*order));
	for (size_t i = 0; i < total; i++)
		order[i] = &table->snapshot->processes[i];
	qsort(order, total, sizeof(*order), by_resident_bytes);

	fprintf(table->out, "\n%7s%10s%13s%11s%11s%10s%10s %-7s %s\n", "PID", "RESIDENT", "GROWTH",
		"HEAP USED", "HEAP FREE", "MAPPED", "SWAP", "TRACING", "NAME");
	for (size_t i = 0; i < total; i++)
		print_row(table, order[i]);
	for (size_t i = 0; i < total; i++)
		if (order[i]->finding_count || order[i]->site_count)
			print_process(table, order[i]);
	free(order);
}

int format_table(FILE *out, const struct snapshot *snapshot)
{
	const struct table table = {out, snapshot, snapshot->base != NULL};
	print_header(&table);
	if (!snapshot->process_count)
		fputs("\nNo process is selected.\n", out);
	else if (snapshot->process_count > FEW_PROCESSES)
		print_many(&table);
	else
		EACH (process, snapshot->processes, snapshot->process_count)
			print_process(&table, process);
	fputc('\n', out);
	return format_status(out);
}
