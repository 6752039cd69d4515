/* Small things that every stage uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
/* Points `item` at each of the `count` elements of `array` in turn. */
#define EACH(item, array, count) \
	for (__typeof__ (&*(array))(item) = (array); (item) && (item) < (array) + (count); (item)++)

#define KIB 1024LL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define MICROSECOND 1000LL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* A figure that is not known. Floating-point figures use NAN. */
#define UNKNOWN INT64_MIN
