/* A process's memory as the kernel accounts for it. */
#pragma once

#include "base/basics.h"

struct footprint {
	int64_t mapped_bytes, resident_bytes, anon_bytes, file_bytes, shmem_bytes, swap_bytes;
	int64_t peak_resident_bytes, proportional_bytes;
	int64_t private_bytes, huge_page_bytes, lazy_free_bytes, page_table_bytes;
	int64_t open_file_bytes;	/* memfds, and deleted tmpfs files, that it keeps open */
	double growth_bytes_per_second; /* of all but file pages, swapped ones included */
};

struct footprint footprint_all_unknown(void);
