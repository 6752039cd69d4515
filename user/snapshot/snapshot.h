/* Everything that memwatch knows at one moment. Collectors fill it; outputs only read it.
 *
 * A figure that is not known is UNKNOWN (NAN for doubles), and text that is not known is null.
 * Text is as the target gave it: each output escapes it. The arena owns all that is pointed to. */
#pragma once

#include "base/memory.h"

#define SNAPSHOT_SCHEMA 1
#define SNAPSHOT_TREND_POINTS 16

struct frame {
	const char *function, *file, *module;
	int32_t line;	 /* 0 if not known */
	uint64_t offset; /* an address in the module's ELF file, inside the call instruction */
};

enum site_kind {
	SITE_HEAP,
	SITE_MAPPING,
};

/* A site with no frames sums the sites left out by --top, and those whose stack was lost. */
struct site {
	enum site_kind kind;
	struct frame *frames; /* innermost first; inlined frames share an offset */
	size_t frame_count;
	bool truncated, estimated, suspect;
	int64_t samples, sampled_bytes;
	int64_t live_bytes, live_blocks;
	int64_t resident_bytes; /* mappings only */
	double growth_bytes_per_second;
};

struct footprint {
	int64_t mapped_bytes, resident_bytes, anon_bytes, file_bytes, shmem_bytes, swap_bytes;
	int64_t peak_resident_bytes, proportional_bytes;
	double growth_bytes_per_second; /* of all but file pages, swapped ones included */
};

/* The known parts sum to footprint.resident_bytes. */
struct resident_breakdown {
	int64_t heap_in_use_bytes, heap_free_bytes, mappings_bytes, stacks_bytes, files_bytes;
	int64_t shared_bytes, other_bytes;
};

struct syscall_counts {
	int64_t mmap, munmap, mremap, brk, shmat, shmdt;
};

struct failure {
	const char *call, *errno_name, *cause;
	int64_t count;
};

struct heap_size {
	int64_t size_bytes, blocks;
	double growth_blocks_per_second;
};

struct heap_type {
	const char *name;
	int64_t blocks, bytes;
	double growth_blocks_per_second;
};

struct heap {
	const char *allocator;
	int64_t in_use_bytes, free_bytes;
	bool estimated;
	double age_seconds, growth_bytes_per_second;
	struct heap_size *sizes; /* most bytes first */
	size_t size_count;
	struct heap_type *types; /* most bytes first */
	size_t type_count;
};

enum tracing_mode {
	TRACING_OFF,
	TRACING_SAMPLED,
	TRACING_EXACT,
};

struct tracing {
	enum tracing_mode mode;
	const char *reason; /* why the mode is not exact, or what an exact trace missed */
	const char *hooked; /* "malloc, free, ... in libc.so.6" */
	double overhead_percent;
	int64_t allocations, frees, unmatched_frees;
};

enum finding_kind {
	FINDING_LEAK,
	FINDING_FRAGMENTATION,
	FINDING_SPARSE_MAPPING,
	FINDING_NEAR_LIMIT,
	FINDING_GROWTH, /* it grows, and the site is not known */
};

struct finding {
	enum finding_kind kind;
	const char *message;
};

struct module_info {
	const char *name, *path, *build_id;
};

/* Why a field such as "heap.types" is not known. */
struct unavailable {
	const char *field, *reason;
};

struct timeline_point {
	int64_t time_ms;
	int64_t resident_bytes, mapped_bytes, heap_bytes;
};

struct peak {
	int64_t time_ms; /* UNKNOWN if there is no peak */
	int64_t heap_bytes;
	struct site *sites;
	size_t site_count;
};

enum process_state {
	PROCESS_RUNNING,
	PROCESS_EXITED,
	PROCESS_KILLED,
	PROCESS_OOM_KILLED,
};

struct process {
	int32_t pid, parent_pid;
	int64_t started_ms; /* with the PID, identifies the process across snapshots */
	const char *name, *executable, *cgroup;
	enum process_state state;
	int64_t limit_bytes, limit_used_bytes; /* its tightest cgroup memory limit */

	struct footprint footprint;
	struct resident_breakdown breakdown;
	struct syscall_counts syscalls;
	struct heap heap;
	struct tracing tracing;
	/* Resident size over the last minute, oldest first: 1 is its lowest, 255 its highest, and
	 * 0 is before the process was seen. Not saved. */
	uint8_t trend[SNAPSHOT_TREND_POINTS];

	struct site *sites; /* suspects first, then by live bytes */
	size_t site_count;
	struct failure *failures;
	size_t failure_count;
	struct finding *findings;
	size_t finding_count;
	struct module_info *modules;
	size_t module_count;
	struct unavailable *unavailable;
	size_t unavailable_count;

	/* In saved runs, and live for the process in focus and those that were OOM-killed. */
	struct timeline_point *timeline;
	size_t timeline_count;
	struct peak peak;
};

struct observer_info {
	const char *version;
	double cpu_percent;
	int64_t resident_bytes, map_bytes;
	struct {
		int64_t blocks, stacks, events, processes;
	} lost;
};

struct snapshot {
	struct arena arena;
	int64_t time_ms;
	const char *host, *boot_id;
	const char *command; /* what `-- CMD` started */
	const char *base;    /* if set, amounts are changes since the run that this names */
	struct observer_info observer;
	struct process *processes; /* one that has ended is in one live snapshot after its end */
	size_t process_count;
};

/* Indexed by their enums; each ends with a null. */
extern const char *const site_kind_names[], *const tracing_mode_names[];
extern const char *const finding_kind_names[], *const process_state_names[];

/* These start with every figure unknown. */
struct snapshot *snapshot_new(void);
void snapshot_init_process(struct process *process);
void snapshot_free(struct snapshot *snapshot);

void snapshot_add_unavailable(struct snapshot *snapshot, struct process *process, const char *field,
			      const char *reason);
void snapshot_add_finding(struct snapshot *snapshot, struct process *process,
			  enum finding_kind kind, const char *message);
/* Why `field` is not known, or null. */
const char *snapshot_reason(const struct process *process, const char *field);
