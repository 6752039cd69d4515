/* Loads and attaches the BPF programs, all but the uprobes: those are the guard's. */
#pragma once

#include "bpf/shared.h"
#include "collect/kernel/features.h"

struct program_settings {
	bool watch_everything, detail_everything, unpaced;
	uint32_t max_processes, max_threads, max_stacks, max_blocks, max_rules, ring_bytes;
};

/* Descriptors, owned by the loaded object. */
struct programs {
	struct memwatch_bpf *object;
	struct features features;

	struct {
		int wanted, processes, detailed, failures, rules, sites, blocks, slots;
		int event_cookies, records, alarms;
	} maps;
	int open_files; /* the link of that iterator */
	struct {
		int link_probe; /* if features.uprobe_links */
		int event_probe;
	} uprobes;
	/* MAX_TRACES of them, shared with the kernel and the guard. */
	volatile struct trace *traces;
};

/* Call programs_unload() even on failure. */
int programs_load(struct programs *programs, const struct program_settings *settings,
		  struct error *error);
void programs_unload(struct programs *programs);

/* Passes `visit` a thread_record for each thread of a watched process. One of kind
 * RECORD_PROCESS starts a process_record. */
int programs_list(const struct programs *programs,
		  void (*visit)(void *context, const struct thread_record *record), void *context);
/* The descriptors of a map and of a program, by their names in bpf/. */
int programs_map(const struct programs *programs, const char *name);
int programs_program(const struct programs *programs, const char *name);
struct losses programs_losses(const struct programs *programs);
uint64_t programs_failed_calls(const struct programs *programs);
/* The kernel memory that the maps hold. */
int64_t programs_map_bytes(const struct programs *programs);
