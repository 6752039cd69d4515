/* Which of an interpreter's variables hold what its heap gains. */
#pragma once

#include "analysis/growth.h"
#include "ledger/runtime.h"

#define NAMED_HOLDERS_MAX 3

/* Rates are of all that is held, in the runtime's heap and in malloc's. */
struct holding {
	struct {
		const struct runtime_holder *holder;
		double per_second;
	} parts[NAMED_HOLDERS_MAX]; /* the fastest first */
	size_t count;		    /* 0 unless they have most of the heap's growth */
	struct rate rate;
	double malloc_per_second;
};

/* `heap` is the growth of the runtime's own heap, which must be growing. */
struct holding named_holders_of(const struct runtime_record *record, const struct growth *heap);
