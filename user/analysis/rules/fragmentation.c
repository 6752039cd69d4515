#include "analysis/rules.h"

#include <math.h>

#include "base/text.h"

#define SMALLEST_WASTE_BYTES (32 * MIB)
#define FRAGMENTED_SHARE 0.3

void rule_fragmentation(const struct subject *subject)
{
	const struct process *process = subject->process;
	int64_t held = process->breakdown.heap_free_bytes;
	if (held >= SMALLEST_WASTE_BYTES &&
	    (double)held >= FRAGMENTED_SHARE * (double)process->footprint.resident_bytes)
		rules_report(
			subject, FINDING_FRAGMENTATION,
			"The allocator keeps %s of free memory resident beside %s in use; call "
			"malloc_trim(0) from time to time, lower MALLOC_ARENA_MAX, or keep "
			"long-lived "
			"blocks apart from short-lived ones.",
			text_bytes(held).text, text_bytes(process->heap.in_use_bytes).text);
}
