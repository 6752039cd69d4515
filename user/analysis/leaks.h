/* Gives each callsite its verdict: what it holds, how fast that grows, and whether it leaks. */
#pragma once

#include "ledger/ledger.h"

/* Also sets the image's `heap_rise`. An image that is not being traced keeps its suspects for as
 * long as it goes on growing. */
void leaks_judge(struct image *image, bool traced, int64_t now_ns);
/* True if the image is growing, or has just begun to. */
bool leaks_deserves_attention(const struct image *image);
