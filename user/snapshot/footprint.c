#include "snapshot/footprint.h"

#include <math.h>

struct footprint footprint_all_unknown(void)
{
	return (struct footprint){.mapped_bytes = UNKNOWN,
				  .resident_bytes = UNKNOWN,
				  .anon_bytes = UNKNOWN,
				  .file_bytes = UNKNOWN,
				  .shmem_bytes = UNKNOWN,
				  .swap_bytes = UNKNOWN,
				  .peak_resident_bytes = UNKNOWN,
				  .page_table_bytes = UNKNOWN,
				  .open_file_bytes = UNKNOWN,
				  .proportional_bytes = UNKNOWN,
				  .private_bytes = UNKNOWN,
				  .huge_page_bytes = UNKNOWN,
				  .lazy_free_bytes = UNKNOWN,
				  .growth_bytes_per_second = NAN,
				  .age_seconds = NAN};
}
