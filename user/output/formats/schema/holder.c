#include "output/formats/schema/define.h"

// clang-format off
#define RECORD struct holder
DEFINE(schema_holder,
	{PLAIN(CHOICE, root), .choices = holder_root_names},
	{PLAIN(TEXT, module)},
	{TEXTS(path, path_count)},
	{TEXTS(types, type_count)},
	{PLAIN(AMOUNT, bytes)},
	{PLAIN(AMOUNT, blocks)},
	{PLAIN(INTEGER, block_bytes)},
	{PLAIN(REAL, growth_bytes_per_second)});
#undef RECORD
// clang-format on
