#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "output/formats/catalog.h"
#include "output/formats/formats.h"
#include "snapshot/amount.h"

/* Branches below this share of the heap are summed. The viewers' own default is 1%. */
#define THRESHOLD_PERCENT 0.1
#define MAX_DEPTH 200 /* massif's own limit */

/* The sites whose stacks agree down to some depth. */
struct branch {
	const struct site **sites;
	size_t site_count;
	int64_t bytes;
};

/* One of massif's snapshots. Only those with a `tree` have sites. */
struct moment {
	int64_t time_ms, bytes;
	const char *tree;
	struct branch root;
};

static int compare_text(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

/* By the frame at `*depth`; stacks that end before it come last. */
static int by_frame(const void *left, const void *right, void *depth)
{
	const struct site *sites[] = {*(struct site *const *)left, *(struct site *const *)right};
	size_t index = *(size_t *)depth;
	if (index >= sites[0]->frame_count || index >= sites[1]->frame_count)
		return (index >= sites[0]->frame_count) - (index >= sites[1]->frame_count);
	const struct frame *a = &sites[0]->frames[index], *b = &sites[1]->frames[index];
	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	int order = compare_text(a->function, b->function);
	return order ? order : compare_text(a->module, b->module);
}

static int by_bytes(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;
	if (a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	return (a->sites > b->sites) - (a->sites < b->sites);
}

/* Splits `parent` by the frames at `depth`, most bytes first. The caller frees the result. */
static struct branch *split(const struct branch *parent, size_t depth, size_t *count)
{
	struct branch *children = NULL;
	*count = 0;
	qsort_r(parent->sites, parent->site_count, sizeof(*parent->sites), by_frame, &depth);
	EACH (site, parent->sites, parent->site_count) {
		if (depth >= MIN((*site)->frame_count, MAX_DEPTH))
			break;
		if (!*count || by_frame(site - 1, site, &depth))
			APPEND(children, *count)->sites = site;
		children[*count - 1].site_count++;
		children[*count - 1].bytes += (*site)->live_bytes;
	}
	if (children)
		qsort(children, *count, sizeof(*children), by_bytes);
	return children;
}

static void put_line(FILE *out, const char *text)
{
	char safe[NAME_BYTES];
	fprintf(out, "%s\n", text_printable(safe, sizeof(safe), text));
}

static void put_frame(FILE *out, const struct frame *frame)
{
	char text[NAME_BYTES];
	const char *function = frame->function ? frame->function : "???";
	if (frame->file && frame->line)
		snprintf(text, sizeof(text), "%s (%s:%d)", function, text_base_name(frame->file),
			 frame->line);
	else
		snprintf(text, sizeof(text), "%s (in %s)", function,
			 frame->module ? frame->module : "???");
	fprintf(out, "0x%" PRIX64 ": ", frame->offset);
	put_line(out, text);
}

static void put_branch(FILE *out, const struct branch *branch, size_t depth, double threshold)
{
	size_t count, shown = 0;
	struct branch *children = split(branch, depth, &count);
	int64_t small_bytes = 0, rest_bytes = branch->bytes;
	EACH (child, children, count) {
		rest_bytes -= child->bytes;
		if ((double)child->bytes >= threshold)
			shown++;
		else
			small_bytes += child->bytes;
	}
	bool untraced = !depth && rest_bytes > 0;
	fprintf(out, "%*sn%zu: %" PRId64 " ", (int)depth, "", shown + (shown < count) + untraced,
		branch->bytes);
	if (depth)
		put_frame(out, &branch->sites[0]->frames[depth - 1]);
	else
		fputs("(heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n", out);

	EACH (child, children, shown)
		put_branch(out, child, depth + 1, threshold);
	if (untraced)
		fprintf(out,
			" n0: %" PRId64
			" 0x0: (no stack: not traced, or the allocator's overhead)\n",
			rest_bytes);
	if (shown < count)
		fprintf(out, "%*sn0: %" PRId64 " in %zu %s below massif's threshold (%.2f%%)\n",
			(int)depth + 1, "", small_bytes, count - shown,
			count - shown > 1 ? "places, all" : "place,", THRESHOLD_PERCENT);
	free(children);
}

static struct moment detailed(int64_t time_ms, int64_t bytes, const struct site *sites,
			      size_t site_count)
{
	struct branch root = {.sites = memory_new(site_count, sizeof(*root.sites))};
	EACH (site, sites, site_count)
		if (site->kind == SITE_HEAP && site->live_bytes > 0 &&
		    amount_add(root.bytes, site->live_bytes) != UNKNOWN) {
			root.sites[root.site_count++] = site;
			root.bytes += site->live_bytes;
		}
	root.bytes = MAX(root.bytes, bytes);
	return (struct moment){time_ms, root.bytes, "detailed", root};
}

static int64_t largest_heap(const struct process *process)
{
	int64_t largest = MAX(process->peak.heap_bytes, process->heap.in_use_bytes),
		traced = UNKNOWN;
	EACH (point, process->timeline, process->timeline_count)
		largest = MAX(largest, point->heap_bytes);
	EACH (site, process->sites, process->site_count)
		if (site->kind == SITE_HEAP && site->live_bytes >= 0)
			traced = amount_add(MAX(traced, 0), site->live_bytes);
	return MAX(largest, traced);
}

static const struct process *choose_process(const struct snapshot *snapshot)
{
	const struct process *best = NULL;
	int64_t best_heap = UNKNOWN;
	EACH (process, snapshot->processes, snapshot->process_count) {
		int64_t heap = largest_heap(process);
		if (!best || heap > best_heap ||
		    (heap == best_heap &&
		     process->footprint.resident_bytes > best->footprint.resident_bytes)) {
			best = process;
			best_heap = heap;
		}
	}
	return best;
}

static int by_time(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;
	if (a->time_ms != b->time_ms)
		return a->time_ms < b->time_ms ? -1 : 1;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* In order of time. With `resident`, they measure the resident size in place of the heap. */
static struct moment *gather(const struct snapshot *snapshot, const struct process *process,
			     bool resident, size_t *count)
{
	struct moment *moments = NULL;
	const struct peak *peak = &process->peak;
	struct moment last = {snapshot->time_ms,
			      resident ? process->footprint.resident_bytes
				       : process->heap.in_use_bytes,
			      NULL,
			      {0}};
	bool has_points = false;
	EACH (point, process->timeline, process->timeline_count) {
		int64_t bytes = resident ? point->resident_bytes : point->heap_bytes;
		if (bytes < 0 || point->time_ms < 0)
			continue;
		if (has_points)
			*APPEND(moments, *count) = last;
		last = (struct moment){.time_ms = point->time_ms, .bytes = bytes};
		has_points = true;
	}
	struct moment end = detailed(MAX(MAX(last.time_ms, peak->time_ms), 0), last.bytes,
				     process->sites, process->site_count);
	if (peak->time_ms >= 0) {
		*APPEND(moments, *count) =
			detailed(peak->time_ms, peak->heap_bytes, peak->sites, peak->site_count);
		struct moment *highest = &moments[*count - 1];
		if (highest->bytes < end.bytes)
			highest = &end;
		highest->tree = "peak";
	}
	*APPEND(moments, *count) = end;
	qsort(moments, *count, sizeof(*moments), by_time);
	return moments;
}

static void put_heading(FILE *out, const struct snapshot *snapshot, const struct process *process,
			bool resident)
{
	bool estimated = false;
	EACH (site, process->sites, process->site_count)
		estimated |= site->estimated;
	fprintf(out, "desc: memwatch, PID %d", process->pid);
	if (snapshot->process_count > 1)
		fprintf(out, ", the largest of %zu processes", snapshot->process_count);
	if (process->peak.is_lower_bound)
		fputs("; the true peak may be higher", out);
	if (snapshot->base)
		fputs("; only what grew since the base run", out);
	fprintf(out, "%s%s\ncmd: ", estimated ? "; sites are estimated" : "",
		resident ? "; the heap is not known, so these are resident bytes" : "");
	const char *command = snapshot->process_count == 1 ? snapshot->command : NULL;
	command = command ? command : process->executable ? process->executable : process->name;
	put_line(out, command ? command : "?");
	fputs("time_unit: ms\n", out);
}

int format_massif(FILE *out, const struct snapshot *snapshot)
{
	const struct process *process = choose_process(snapshot);
	if (!process)
		return -ESRCH;
	bool resident = largest_heap(process) == UNKNOWN;
	put_heading(out, snapshot, process, resident);

	size_t count = 0;
	struct moment *moments = gather(snapshot, process, resident, &count);
	EACH (moment, moments, count) {
		fprintf(out,
			"#-----------\nsnapshot=%td\n#-----------\ntime=%" PRId64
			"\nmem_heap_B=%" PRId64
			"\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
			moment - moments, moment->time_ms - moments->time_ms, moment->bytes,
			moment->tree ? moment->tree : "empty");
		if (moment->tree)
			put_branch(out, &moment->root, 0,
				   (double)moment->bytes * THRESHOLD_PERCENT / 100);
		free(moment->root.sites);
	}
	free(moments);
	return format_status(out);
}
