#include "ledger/ledger.h"

#include <bpf/bpf.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/census/census.h"
#include "ledger/stacks.h"

#define DELETED " (deleted)"

struct tracked *ledger_process(const struct ledger *ledger, uint64_t unique_id)
{
	struct tracked *process;
	HASH_FIND_KEY(ledger->processes, unique_id, process);
	return process;
}

struct image *ledger_detailed_image(const struct ledger *ledger, uint64_t id)
{
	struct image *image;
	HASH_FIND_KEY(ledger->images, id, image);
	return image && image->detailed && image->process ? image : NULL;
}

void ledger_start_detail(struct ledger *ledger, struct image *image)
{
	image->detailed = true;
	image->detailed_ns = clock_monotonic_ns();
	image->callsites.most = ledger->most_callsites;
	image->first_heap_bytes = image->first_private_bytes = UNKNOWN;
	image->ranges_dropped = image->process->record.counts.details_dropped;
}

void ledger_drop_detail(struct image *image)
{
	ranges_clear(&image->ranges);
	samples_clear(&image->samples);
	stacks_forget_all(image);
	callsites_free(&image->callsites);
	trend_clear(&image->unmatched_frees);
	image->detailed = false;
	image->peak_bytes = image->peak_ns = 0;
}

static void read_executable(struct tracked *process)
{
	char link[32], path[PATH_MAX];
	snprintf(link, sizeof(link), "/proc/%d/exe", process->task);
	ssize_t length = readlink(link, path, sizeof(path) - 1);
	free(process->executable);
	process->executable = NULL;
	if (length <= 0)
		return;
	path[length] = '\0';
	ssize_t kept = length - (ssize_t)strlen(DELETED);
	if (kept > 0 && strcmp(path + kept, DELETED) == 0)
		path[kept] = '\0';
	process->executable = memory_copy_text(path);
}

static void start_image(struct ledger *ledger, struct tracked *process)
{
	bool was_detailed = process->image && process->image->detailed;
	uint32_t epoch = was_detailed ? process->image->exact.epoch : 0;
	if (process->image)
		process->image->process = NULL;
	struct image *image = process->image = memory_new(1, sizeof(*image));
	image->id = process->record.image;
	image->process = process;
	image->exact.epoch = epoch;
	image->exact.since_ns = clock_monotonic_ns();
	HASH_ADD_KEY(ledger->images, id, image);
	if (was_detailed || ledger->detail_everything)
		ledger_start_detail(ledger, image);
	if (process->record.thread.kind != RECORD_EXIT)
		read_executable(process);
}

/* A process that has already gone is taken to have been in a cgroup with the same tag. */
static void read_cgroup(struct ledger *ledger, struct tracked *process)
{
	struct cgroup *cgroup = NULL;
	if (process->record.thread.kind != RECORD_EXIT)
		cgroup = cgroups_join(&ledger->cgroups, process->task);
	for (struct tracked *other = ledger->processes; other && !cgroup; other = other->hh.next)
		if (other->cgroup && other != process &&
		    other->record.cgroups_tag == process->record.cgroups_tag)
			cgroup = cgroups_join_membership(&ledger->cgroups,
							 other->cgroup->membership);
	if (cgroup) {
		cgroups_leave(&ledger->cgroups, process->cgroup);
		process->cgroup = cgroup;
	}
}

/* Older kernels free a process's memory before they tell of its end. */
static void keep_last_sizes(struct process_record *record, const struct process_record *last)
{
	record->has_memory = last->has_memory;
	record->mapped_pages = last->mapped_pages;
	record->anon_pages = last->anon_pages;
	record->file_pages = last->file_pages;
	record->shmem_pages = last->shmem_pages;
	record->swap_pages = last->swap_pages;
}

struct tracked *ledger_note(struct ledger *ledger, const struct process_record *record)
{
	struct tracked *process = ledger_process(ledger, record->thread.unique_id);
	if (!process) {
		process = memory_new(1, sizeof(*process));
		process->unique_id = record->thread.unique_id;
		HASH_ADD_KEY(ledger->processes, unique_id, process);
		ledger->running++;
	}
	const struct process_record last = process->record;
	process->record = *record;
	if (!record->has_memory)
		keep_last_sizes(&process->record, &last);
	process->task = (pid_t)record->thread.task;

	bool new_image = record->image != last.image,
	     moved = record->cgroups_tag != last.cgroups_tag;
	if (new_image)
		start_image(ledger, process);
	if (moved)
		read_cgroup(ledger, process);
	if (new_image || moved || memcmp(record->name, last.name, sizeof(last.name)) != 0)
		ledger->on_identity(ledger->context, process);
	return process;
}

void ledger_end(struct ledger *ledger, struct tracked *process, enum process_state state)
{
	process->state = state;
	process->ended_ns = clock_monotonic_ns();
	process->task = 0;
	ledger->running--;
	ledger->unreported++;
}

void ledger_remove(struct ledger *ledger, struct tracked *process)
{
	ledger->running -= process->state == PROCESS_RUNNING;
	ledger->unreported -= process->state != PROCESS_RUNNING && !process->reported;
	process->image->process = NULL;
	cgroups_leave(&ledger->cgroups, process->cgroup);
	HASH_REMOVE(ledger->processes, process);
	free(process->executable);
	free(process->failures);
	free(process->order);
	free(process->costs);
	free(process);
}

static void free_image(struct image *image)
{
	ledger_drop_detail(image);
	code_free(&image->code);
	timeline_clear(&image->timeline);
	trend_clear(&image->private_bytes);
	trend_clear(&image->mapped_bytes);
	trend_clear(&image->heap_bytes);
	if (image->census)
		census_free(image->census);
	pool_free(&image->survey.pool);
	free(image);
}

void ledger_collect(struct ledger *ledger)
{
	struct image *image, *next;
	HASH_ITER (hh, ledger->images, image, next)
		if (!image->process && image != ledger->pinned) {
			HASH_REMOVE(ledger->images, image);
			free_image(image);
		}
	modules_collect(&ledger->modules);
}

void ledger_free(struct ledger *ledger)
{
	struct tracked *process, *next;
	HASH_ITER (hh, ledger->processes, process, next)
		ledger_remove(ledger, process);
	ledger_collect(ledger);
	worker_stop(&ledger->modules.worker);
	cgroups_free(&ledger->cgroups);
	free(ledger->known_pcs);
	programs_unload(&ledger->programs);
}

bool ledger_look_up(const struct ledger *ledger, const struct image *image, struct watched *now)
{
	const struct tracked *process = image->process;
	return process &&
	       !bpf_map_lookup_elem(ledger->programs.maps.processes, &process->record.tgid, now) &&
	       now->image == image->id;
}

pid_t ledger_live_task(const struct ledger *ledger, const struct image *image)
{
	struct watched now;
	return ledger_look_up(ledger, image, &now) ? image->process->task : 0;
}

bool ledger_read_maps(const struct ledger *ledger, const struct image *image, struct maps *maps)
{
	/* Checked afterwards, since it may exec or end meanwhile. */
	if (image->process && !maps_read(maps, image->process->task, false) &&
	    ledger_live_task(ledger, image))
		return true;
	if (image->process)
		maps_free(maps);
	return false;
}

void ledger_scan_code(struct ledger *ledger, struct image *image, bool whole)
{
	struct maps maps;
	image->code.scanned_ns = clock_monotonic_ns();
	if (!ledger_read_maps(ledger, image, &maps))
		return;
	size_t before = image->code.held_count;
	code_scan(&image->code, &ledger->modules, &maps, image->process->task, whole);
	maps_free(&maps);
	if (whole && image->code.held_count != before)
		ledger->on_code(ledger->context, image->process);
}
