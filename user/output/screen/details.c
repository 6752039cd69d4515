/* All that is known of a process but its tables, and why the rest is not known. */
#include <math.h>

#include "output/screen/pages.h"
#include "output/screen/sheet.h"

#define LABEL_WIDTH 14

static const char *or_unknown(const char *text)
{
	return text ? text : "-";
}

static void draw_findings(struct sheet *sheet, const struct process *process)
{
	if (process->finding_count)
		sheet_heading(sheet, "Findings");
	EACH (finding, process->findings, process->finding_count)
		sheet_entry(sheet, finding_kind_names[finding->kind], "%s", finding->message);
}

static void draw_tracing(struct sheet *sheet, const struct process *process)
{
	const struct tracing *tracing = &process->tracing;
	const struct syscall_counts *calls = &process->syscalls;
	sheet_heading(sheet, "Tracing");
	sheet_entry(sheet, "mode", "%s%s%s", tracing_mode_names[tracing->mode],
		    tracing->reason ? ": " : "", tracing->reason ? tracing->reason : "");
	sheet_entry(sheet, "hooked", "%s", tracing->hooked ? tracing->hooked : "nothing");
	if (isfinite(tracing->overhead_percent))
		sheet_entry(sheet, "cost", "%.2f%% of the process's time",
			    tracing->overhead_percent);
	sheet_entry(sheet, "calls seen", "allocations %s, frees %s, unmatched frees %s",
		    text_count(tracing->allocations).text, text_count(tracing->frees).text,
		    text_count(tracing->unmatched_frees).text);
	sheet_entry(sheet, "system calls",
		    "mmap %s, munmap %s, mremap %s, brk %s, shmat %s, shmdt %s",
		    text_count(calls->mmap).text, text_count(calls->munmap).text,
		    text_count(calls->mremap).text, text_count(calls->brk).text,
		    text_count(calls->shmat).text, text_count(calls->shmdt).text);
}

static void draw_unknowns(struct sheet *sheet, const struct process *process)
{
	if (process->unavailable_count)
		sheet_heading(sheet, "Not known");
	EACH (entry, process->unavailable, process->unavailable_count)
		sheet_entry(sheet, entry->field, "%s", entry->reason);
}

static void draw_memory(struct sheet *sheet, const struct process *process)
{
	const struct footprint *footprint = &process->footprint;
	const struct heap *heap = &process->heap;
	sheet_heading(sheet, "Memory");
	sheet_entry(sheet, "resident", "%s: anonymous %s, files %s, shared %s",
		    text_bytes(footprint->resident_bytes).text,
		    text_bytes(footprint->anon_bytes).text, text_bytes(footprint->file_bytes).text,
		    text_bytes(footprint->shmem_bytes).text);
	sheet_entry(sheet, "proportional", "%s", text_bytes(footprint->proportional_bytes).text);
	sheet_entry(sheet, "mapped", "%s", text_bytes(footprint->mapped_bytes).text);
	sheet_entry(sheet, "heap", "%sin use %s, free but held %s, growth %s",
		    heap->estimated ? "estimated: " : "", text_bytes(heap->in_use_bytes).text,
		    text_bytes(heap->free_bytes).text,
		    text_rate(heap->growth_bytes_per_second).text);
	if (isfinite(heap->age_seconds))
		sheet_entry(sheet, "heap read", "%s ago", text_duration(heap->age_seconds).text);
	if (process->limit_bytes != UNKNOWN)
		sheet_entry(sheet, "cgroup limit", "%s, of which %s is used",
			    text_bytes(process->limit_bytes).text,
			    text_bytes(process->limit_used_bytes).text);
}

static void draw_identity(struct sheet *sheet, const struct process *process)
{
	sheet_heading(sheet, "Process");
	sheet_entry(sheet, "program", "%s", or_unknown(process->executable));
	sheet_entry(sheet, "cgroup", "%s", or_unknown(process->cgroup));
	sheet_entry(sheet, "started", "%s", text_time(process->started_ms).text);
	sheet_entry(sheet, "parent", "%d", process->parent_pid);
}

int details_draw(const struct process *process, struct area area, int line)
{
	struct sheet sheet = {.area = area, .line = line, .label_width = LABEL_WIDTH};
	draw_findings(&sheet, process);
	draw_tracing(&sheet, process);
	draw_unknowns(&sheet, process);
	draw_memory(&sheet, process);
	draw_identity(&sheet, process);
	return sheet.line;
}
