/* When a CPython image was last read for BPF, and searched for its holders. */
#pragma once

#include "base/basics.h"

struct python_record {
	bool is_being_read;
	int searches;
	int64_t next_check_ns, next_search_ns;
};
