/* The probing of one process: what was ordered, what came of it, and what it cost. */
#pragma once

#include "base/basics.h"
#include "bpf/shared.h"

struct failed_calls {
	struct failure_key key;
	int64_t count;
	bool lacked_room; /* a limit or the lack of memory refused them */
	char cause[160];
};

struct tracing_record {
	struct trace_order *order; /* the last that the guard was given, or null */
	const char *untraceable;
	struct trace trace;
	bool was_traced;
	struct cost_history *costs;
	struct failed_calls *failures;
	size_t failure_count;
};

void tracing_record_free(struct tracing_record *record);
