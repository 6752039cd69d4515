/* Marking a running process misses blocks: a pointer moves from a place not yet read to one that
 * has been. So the unmarked blocks are only suspects. Each further pass reads all other memory in
 * order, and clears a suspect that anything points to, that has changed, or that has been freed. */
#pragma once

#include "collect/holders/marker/marker.h"
#include "collect/holders/marker/report.h"

/* Fills in the report's lost blocks, or its doubt. */
void confirm_lost(struct marker *marker, struct search_report *report);
