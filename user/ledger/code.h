/* Where a process image has its code, and which allocator is among it. */
#pragma once

#include "collect/elf/namer.h"
#include "target/maps.h"

struct code_span {
	uint64_t start, end, bias;
	struct module *module;
};

struct code {
	struct code_span *spans;
	size_t span_count;
	struct module **held; /* every module that it has had, since old stacks point into them */
	size_t held_count;
	bool is_whole; /* every file was looked at, not only the likely allocators */
	int64_t scanned_ns;
};

/* Adds the files that `maps` shows as code. Unless `whole`, only those that may hold malloc. */
void code_scan(struct code *code, struct modules *modules, const struct maps *maps, pid_t task,
	       bool whole);
/* `task` is 0 if the process can no longer be asked. */
void code_add_record(struct code *code, struct modules *modules, const struct code_record *record,
		     pid_t task);
void code_remove(struct code *code, uint64_t start, uint64_t end);
void code_copy(struct code *code, const struct code *parent);
/* Keeps `module` open for as long as `code` lasts. */
void code_hold(struct code *code, struct module *module);
void code_free(struct code *code);

struct location code_location(const struct code *code, uint64_t pc);
struct module *code_open_region(struct modules *modules, const struct region *region, pid_t task);

/* The module whose malloc the process most likely calls, or null. */
struct module *code_allocator(const struct code *code);
bool code_uses_glibc(const struct code *code);
bool code_is_go(const struct code *code);
extern const char *const allocator_names[ALLOCATOR_COUNT];
