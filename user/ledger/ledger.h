/* The ledger holds what the collectors have learnt of each watched process. */
#pragma once

#include "collect/cgroups/cgroups.h"
#include "collect/kernel/programs.h"
#include "collect/probes/guard.h"
#include "ledger/code.h"
#include "ledger/ranges.h"
#include "ledger/samples.h"
#include "ledger/timeline.h"

#define COST_HISTORY_SECONDS 10

/* The last census, kept apart from the next while that is taken. */
struct heap_survey {
	int64_t taken_ns; /* 0 before the first */
	const char *unavailable, *types_unavailable;
	int64_t proportional_bytes, error_bytes;
	struct resident_breakdown breakdown;
	struct heap heap;
	struct pool pool;
};

/* A process from one exec to the next. */
struct image {
	UT_hash_handle hh;
	uint64_t id;
	struct tracked *process; /* null once it has been replaced */
	struct code code;
	struct timeline timeline;
	struct trend private_bytes, mapped_bytes, heap_bytes;

	struct census *census;
	struct heap_survey survey;
	struct {
		int64_t next_ns, held_up_ns;
		uint64_t run_ns;
		int passes_while_idle, failure;
	} census_pace;

	/* The rest is for images whose stacks are taken. */
	bool detailed, began_under_watch;
	int64_t detailed_ns;
	struct callsites callsites;
	struct alias *aliases;
	struct stack_record *awaiting_copy;
	size_t awaiting_count;
	struct ranges ranges;
	uint64_t ranges_dropped;
	bool ranges_doubtful;
	struct samples samples;
	struct {
		uint32_t epoch; /* of the exact trace under way, or 0 */
		int64_t since_ns;
		struct site_totals total;
		struct amount spent_calls; /* of its sites that have left the map */
		/* The total with the highest peak, of those read last. */
		struct site_totals highest;
		uint32_t highest_epoch;
	} exact;
	bool was_sampled, missed_start;
	/* What the heap held when its stacks were first taken. */
	int64_t first_heap_bytes, first_private_bytes;
	struct trend unmatched_frees;
	int64_t peak_bytes, peak_ns, peak_noted_ns, untraced_bytes;
	struct rise heap_rise;
};

struct failed_calls {
	struct failure_key key;
	int64_t count;
	char cause[160];
};

struct tracked {
	UT_hash_handle hh;
	uint64_t unique_id;
	struct process_record record;
	pid_t task; /* a live thread */
	struct image *image;
	char *executable;
	struct cgroup *cgroup;
	struct failed_calls *failures;
	size_t failure_count;

	uint64_t run_ns; /* of its live threads: it changes whenever the process runs */
	uint64_t unannounced_image;
	int64_t forked_ns;
	int rounds_unlisted;
	bool selected, excluded;

	enum process_state state;
	int64_t ended_ns;
	bool ending, settled,
		reported; /* in turn: its last totals are being read, are in, are out */

	/* Set while it has a share of the budget. */
	bool attended;
	int64_t attended_ns, grew_ns;
	struct trace_order *order;
	const char *untraceable;
	struct trace trace;
	bool was_traced;
	struct cost_history *costs;
};

struct ledger {
	struct programs programs;
	struct modules modules;
	struct cgroups cgroups;
	struct tracked *processes;
	struct image *images;
	struct image *pinned; /* in use outside the lock */
	struct known_pc *known_pcs;
	bool detail_everything;
	size_t most_callsites;
	size_t running, unreported;
	uint32_t newest_epoch;
	uint64_t failed_calls;
	struct losses lost;
	/* Told when an image gets new code, and when a process begins, execs or moves. */
	void (*on_code)(void *context, struct tracked *process);
	void (*on_identity)(void *context, struct tracked *process);
	void *context;
};

struct tracked *ledger_process(const struct ledger *ledger, uint64_t unique_id);
/* Null unless it is detailed, and still its process's image. */
struct image *ledger_detailed_image(const struct ledger *ledger, uint64_t id);
/* Finds the process that the record is about, adding it if it is new. */
struct tracked *ledger_note(struct ledger *ledger, const struct process_record *record);
void ledger_end(struct ledger *ledger, struct tracked *process, enum process_state state);
void ledger_remove(struct ledger *ledger, struct tracked *process);
/* Frees replaced images and unused modules. Only the thread that names frames may call it. */
void ledger_collect(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

void ledger_start_detail(struct ledger *ledger, struct image *image);
void ledger_drop_detail(struct image *image);
/* What BPF has on the image's process now. False if the image has gone. */
bool ledger_look_up(const struct ledger *ledger, const struct image *image, struct watched *now);
/* A thread through which the image can be read, or 0 if it has gone. */
pid_t ledger_live_task(const struct ledger *ledger, const struct image *image);
/* Reads the image's maps. False if it has gone. */
bool ledger_read_maps(const struct ledger *ledger, const struct image *image, struct maps *maps);
void ledger_scan_code(struct ledger *ledger, struct image *image, bool whole);
