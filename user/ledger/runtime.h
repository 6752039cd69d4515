/* The language runtime of one image. */
#pragma once

#include "base/basics.h"

struct runtime_record {
	const char *name;
};
