/* Random numbers that repeat from run to run. A thread seeds its own by setting `state`. */
#pragma once

#include <stdint.h>

static _Thread_local uint64_t state = 88172645463325252ULL;

static inline uint64_t below(uint64_t limit)
{
	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return (state >> 11) % limit;
}
