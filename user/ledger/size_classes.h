/* How an allocator rounds a request up to the size that its census reports. */
#pragma once

#include "base/basics.h"

/* tcmalloc has the most classes below its page-sized steps: up to 128. */
#define SIZE_CLASSES_MAX 128

/* Zeroed, requests are not rounded. */
struct size_classes {
	uint32_t header_bytes;			 /* added to every request */
	uint32_t count, bytes[SIZE_CLASSES_MAX]; /* rising */
	/* Above the last class, sizes are multiples of `step_bytes`. If `steps_per_doubling` is
	 * set, the step grows with the size. */
	uint32_t step_bytes, steps_per_doubling;
	/* When a request does not fit, the heap is extended by what it lacks and this much more. It
	 * is 0 if an extension says nothing of the request. */
	uint32_t extension_pad_bytes;
};

/* The size under which the census counts a block of `requested_bytes`. glibc may instead give one
 * of 128 KiB or more a mapping of its own, which is counted in whole pages. */
int64_t size_class_of(const struct size_classes *classes, uint64_t requested_bytes);
