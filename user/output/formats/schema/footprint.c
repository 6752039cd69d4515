#include "output/formats/schema/define.h"

// clang-format off
#define RECORD struct footprint
DEFINE(schema_footprint,
	{PLAIN(AMOUNT, mapped_bytes)},
	{PLAIN(AMOUNT, resident_bytes)},
	{PLAIN(AMOUNT, anon_bytes)},
	{PLAIN(AMOUNT, file_bytes)},
	{PLAIN(AMOUNT, shmem_bytes)},
	{PLAIN(AMOUNT, swap_bytes)},
	{PLAIN(AMOUNT, peak_resident_bytes)},
	{PLAIN(AMOUNT, proportional_bytes)},
	{PLAIN(AMOUNT, private_bytes)},
	{PLAIN(AMOUNT, huge_page_bytes)},
	{PLAIN(AMOUNT, lazy_free_bytes)},
	{PLAIN(AMOUNT, page_table_bytes)},
	{PLAIN(AMOUNT, open_file_bytes)},
	{PLAIN(FLAG, estimated)},
	{PLAIN(REAL, age_seconds)},
	{PLAIN(REAL, growth_bytes_per_second)});
#undef RECORD
// clang-format on
