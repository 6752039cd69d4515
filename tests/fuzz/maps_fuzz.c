/* Whatever the text, the regions come out in order and can be found again. */
#include <stdlib.h>

#include "target/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct maps maps;
	FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
	if (!file)
		return 0;
	maps_parse(&maps, file);
	fclose(file);
	EACH (region, maps.regions, maps.count)
		if (maps_find(&maps, region->start) != region ||
		    maps_find(&maps, region->end - 1) != region)
			abort();
	maps_free(&maps);
	return 0;
}
