/* The size of a heap, and what it held at its largest. */
#pragma once

#include "ledger/ledger.h"

/* The size of the heap by the best measure that there is, or UNKNOWN. */
int64_t peak_heap_now(const struct image *image);
/* Keeps what each callsite held when the heap was at its largest. */
void peak_note(struct image *image, int64_t now_ns);
