/* A function that is inlined from another file, as debug info alone can tell. */
#pragma once

#include <stdlib.h>
#include <string.h>

struct order {
	long number;
	char customer[64], note[4170];
};

static inline __attribute__((always_inline)) struct order *new_order(long number)
{
	struct order *order = malloc(sizeof(*order)); /* allocates */
	if (order)
		order->number = number;
	return order;
}
