/* Helps with an allocator's linked lists of free blocks, which may be damaged or changing. */
#pragma once

#include "base/basics.h"

/* Zeroed, it is empty. Fill it, sort it, then ask. */
struct address_set {
	uint64_t *addresses;
	size_t count;
};

/* False if the set is full. */
bool address_set_add(struct address_set *set, uint64_t address);
void address_set_sort(struct address_set *set);
bool address_set_has(const struct address_set *set, uint64_t address);
void address_set_free(struct address_set *set);

/* Brent's test for a cycle. Zeroed before a list's first node. */
struct list_guard {
	uint64_t steps, landmark;
};

/* False at the null that ends a list, and soon after it has begun to repeat. */
static inline bool list_guard_step(struct list_guard *guard, uint64_t node)
{
	if (!node || node == guard->landmark)
		return false;
	guard->steps++;
	if ((guard->steps & (guard->steps - 1)) == 0)
		guard->landmark = node;
	return true;
}
