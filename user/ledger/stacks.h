/* Turns the stacks that BPF sends into callsites, finishing the walks that it could not. */
#pragma once

#include "ledger/ledger.h"

void stacks_add(struct ledger *ledger, struct image *image, const struct stack_record *record);
void stacks_add_copy(struct ledger *ledger, struct image *image,
		     const struct stack_copy_record *copy);

/* The callsite that a stack id stands for; if it was lost, the one of `kind` with no locations. */
struct callsite *stacks_callsite(struct ledger *ledger, struct image *image, uint64_t stack,
				 enum site_kind kind);
/* Says that a provisional id will not come again. */
void stacks_forget(struct image *image, uint64_t stack);
void stacks_forget_all(struct image *image);
