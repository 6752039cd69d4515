/* A process's turn at being traced. */
#pragma once

#include "base/basics.h"

struct attention {
	bool attended;	     /* it has a share of the budget */
	int64_t attended_ns; /* when its last turn began or ended */
	int64_t grew_ns;     /* when it last grew, or seemed about to */
	bool is_waiting;     /* it grows, and others have all the turns */
};
