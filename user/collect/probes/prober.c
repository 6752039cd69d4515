#include "collect/probes/prober.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collect/kernel/uprobe_link.h"
#include "collect/probes/closer.h"

struct points {
	uint64_t offsets[PLAN_MAX_EXITS + PLAN_MAX_ENTRIES];
	uint64_t cookies[PLAN_MAX_EXITS + PLAN_MAX_ENTRIES];
	uint16_t events[PLAN_MAX_EXITS + PLAN_MAX_ENTRIES]; /* places in probe_file.events */
	uint32_t count;
};

struct dropped_event {
	struct event *event;
	struct prober *prober;
};

void prober_start(struct prober *prober, const struct programs *programs)
{
	*prober = (struct prober){.programs = programs};
	sem_init(&prober->dropping_turns, 0, 1);
	events_start(&prober->events);
}

void prober_finish(struct prober *prober)
{
	probe_files_drop_unused(prober);
	while (closer_pending()) {
		sem_post(&prober->dropping_turns);
		clock_sleep_ns(MILLISECOND);
	}
	if (prober->events.made)
		events_sweep(&prober->events);
}

struct probe_file *probe_files_find(const struct prober *prober, uint64_t id)
{
	struct probe_file *file = prober->files;
	while (file && file->id != id)
		file = file->next;
	return file;
}

struct probe_file *probe_files_add(struct prober *prober, uint64_t id, int fd,
				   const struct plan *plan)
{
	struct probe_file *file = probe_files_find(prober, id);
	if (fd < 0)
		return file;
	if (file) {
		close(fd);
		return file;
	}
	file = memory_new(1, sizeof(*file));
	*file = (struct probe_file){.next = prober->files, .id = id, .fd = fd, .plan = *plan};
	return prober->files = file;
}

static void drop_event(void *argument)
{
	struct dropped_event *dropped = argument;
	sem_wait(&dropped->prober->dropping_turns);
	events_drop(&dropped->prober->events, dropped->event);
	sem_post(&dropped->prober->dropping_turns);
	free(dropped);
}

static void drop_file(struct prober *prober, struct probe_file *file)
{
	EACH (event, file->events, COUNT_OF(file->events)) {
		if (!*event)
			continue;
		struct dropped_event *dropped = memory_new(1, sizeof(*dropped));
		*dropped = (struct dropped_event){*event, prober};
		closer_run(drop_event, dropped);
	}
	close(file->fd);
	free(file);
}

void probe_files_drop_unused(struct prober *prober)
{
	for (struct probe_file **link = &prober->files, *file; (file = *link);) {
		if (file->users) {
			link = &file->next;
		} else {
			*link = file->next;
			drop_file(prober, file);
		}
	}
}

static void add_point(struct points *points, uint64_t offset, uint32_t role, size_t event,
		      bool stepped)
{
	points->events[points->count] = event;
	points->offsets[points->count] = offset;
	points->cookies[points->count++] = role | (stepped ? COOKIE_STEPPED : 0);
}

static bool is_wanted(const struct arming *arming, uint64_t offset, uint32_t role)
{
	bool busy = arming->busy.words[HIT_WORD(offset)] & HIT_BIT(offset);
	return (busy ? arming->roles.busy : arming->roles.idle) & ROLE_BIT(role);
}

/* Exits come before entries, so that no call is seen to begin and not to end. */
static void choose_points(struct points *points, const struct plan *plan,
			  const struct arming *arming, bool returns)
{
	uint32_t possible = !returns ? ALL_ROLES : arming->return_probes ? RETURNING_ROLES : 0;
	points->count = 0;
	EACH (exit, plan->exits, returns ? 0 : plan->exit_count)
		if (is_wanted(arming, exit->offset, ROLE_EXIT) &&
		    (exit->of_new || !arming->return_probes))
			add_point(points, exit->offset, ROLE_EXIT,
				  2 * PLAN_MAX_ENTRIES + (exit - plan->exits), EXITS_ARE_STEPPED);
	EACH (entry, plan->entries, plan->entry_count)
		if (is_wanted(arming, entry->offset, entry->role) &&
		    possible & ROLE_BIT(entry->role))
			add_point(points, entry->offset, entry->role,
				  2 * (entry - plan->entries) + returns, entry->stepped);
}

static int keep(struct armed *armed, int fd)
{
	if (fd >= 0)
		*APPEND(armed->fds, armed->count) = fd;
	return MIN(fd, 0);
}

static int arm_link(const struct prober *prober, const struct probe_file *file,
		    const struct arming *arming, bool returns, struct armed *armed)
{
	struct points points;
	choose_points(&points, &file->plan, arming, returns);
	if (!points.count)
		return 0;
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	const struct uprobe_link link = {
		.program = returns ? prober->programs->uprobes.link_return
				   : prober->programs->uprobes.link_probe,
		.path = path,
		.offsets = points.offsets,
		.cookies = points.cookies,
		.count = points.count,
		.on_return = returns,
		.pid = arming->pid,
	};
	return keep(armed, uprobe_link_create(&link));
}

/* Makes the events that are missing, and arms them if `armed` is not null. */
static int arm_events(struct prober *prober, struct probe_file *file, const struct arming *arming,
		      bool returns, struct armed *armed)
{
	const struct programs *programs = prober->programs;
	struct points points;
	choose_points(&points, &file->plan, arming, returns);
	int result = 0;
	for (uint32_t i = 0; i < points.count && !result; i++) {
		struct event **event = &file->events[points.events[i]];
		uint64_t role = points.cookies[i] & ~COOKIE_STEPPED;
		int program = returns ? programs->uprobes.event_return
				      : programs->uprobes.event_probe[role];
		if (!*event)
			*event = events_create(&prober->events, file->fd, points.offsets[i],
					       returns, program);
		if (!*event)
			return -errno;
		if (armed) {
			armed->by_events = true;
			result = keep(armed, events_arm(*event, arming->task));
		}
	}
	return result;
}

/* A link finds a process's memory through its main thread. */
static bool can_link(const struct prober *prober, const struct arming *arming)
{
	return prober->programs->features.uprobe_links && arming->task == arming->pid;
}

int prober_prepare(struct prober *prober, struct probe_file *file, const struct arming *arming)
{
	return can_link(prober, arming) ? 0 : prober_arm(prober, file, arming, NULL);
}

int prober_arm(struct prober *prober, struct probe_file *file, const struct arming *arming,
	       struct armed *armed)
{
	int result = 0;
	for (int returns = 1; returns >= 0 && !result; returns--)
		result = armed && can_link(prober, arming)
				 ? arm_link(prober, file, arming, returns, armed)
				 : arm_events(prober, file, arming, returns, armed);
	return result;
}

void prober_disarm(struct armed *armed, volatile struct trace *trace)
{
	while (armed->count)
		closer_close(armed->fds[--armed->count], trace);
	free(armed->fds);
	*armed = (struct armed){0};
}
