/* A process's memory as the kernel accounts for it. */
#pragma once

#include "base/basics.h"

struct footprint {
	int64_t mapped_bytes, resident_bytes, anon_bytes, file_bytes, shmem_bytes, swap_bytes;
	int64_t peak_resident_bytes, page_table_bytes;
	int64_t open_file_bytes; /* memfds, and deleted tmpfs files, that it keeps open */
	/* Of its anonymous memory, swapped or not, less what it has given back; and of the pages
	 * that it unshares. */
	double growth_bytes_per_second;

	/* From its page tables, as they were `age_seconds` ago. */
	int64_t proportional_bytes, private_bytes, huge_page_bytes, lazy_free_bytes;
	bool estimated; /* from a sample of its pages */
	double age_seconds;
};

struct footprint footprint_all_unknown(void);
