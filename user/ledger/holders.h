/* What holds the heap of one image. */
#pragma once

#include "base/basics.h"

struct holders_record {
	bool is_wanted; /* the user has asked */
};
