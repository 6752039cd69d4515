/* The work on an image that must wait for files: its records from BPF, in order, and scans of its
 * mappings. Each image has its own, so that one whose files hang holds up no other. */
#pragma once

#include <stdalign.h>

#include "base/basics.h"

struct queued_record {
	struct queued_record *next;
	struct queued_record *stack_copy; /* for a stack that BPF could not finish */
	struct resolved_stack *resolved;  /* for a stack, once its frames have been located */
	size_t size;
	alignas(uint64_t) char record[];
};

struct backlog {
	struct queued_record *first, *last;
	/* Copies of stacks come just before their records, and wait for them here. */
	struct queued_record *stack_copies;
	size_t bytes;
	bool wants_files, wants_holes; /* a scan for files, or for ranges that are gone */
	bool awaits_parent;	       /* whose code, which it inherits, is not yet known */
	bool is_being_read;
	bool is_in_line;
	struct image *next_in_line;
};

/* A copy of `record` that is in no list. */
struct queued_record *backlog_new_record(const void *record, size_t size);
void backlog_free_records(struct queued_record *first);
void backlog_append(struct backlog *backlog, struct queued_record *queued);
/* True if a record that comes now has none to wait behind. */
bool backlog_is_clear(const struct backlog *backlog);
void backlog_free(struct backlog *backlog);
