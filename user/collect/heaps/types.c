#include "collect/heaps/types.h"

#include <string.h>

#include "collect/code/files.h"

static const char *type_at(const struct region *region, uint64_t address, struct modules *modules,
			   pid_t task, struct code *code, struct pool *pool)
{
	struct module *module = region ? files_open_region(modules, region, task) : NULL;
	uint64_t bias;
	if (!module)
		return NULL;
	code_hold(code, module);
	module->users--;
	return modules_bias(module, address, 1, region->offset + address - region->start, false,
			    &bias)
		       ? modules_type(modules, module, address - bias, pool)
		       : NULL;
}

void types_name(struct census_heap *heap, const struct maps *maps, struct modules *modules,
		pid_t task, struct code *code, struct pool *pool)
{
	struct block_count *types = pool_new(pool, TYPES_MOST, sizeof(*types));
	size_t count = 0;
	EACH (vtable, heap->vtables, heap->vtable_count) {
		if (count == TYPES_MOST) {
			heap->reading.types_cut = true;
			break;
		}
		const char *name = type_at(maps_find(maps, vtable->address), vtable->address,
					   modules, task, code, pool);
		if (!name)
			continue;
		/* Each library may have its own copy of a class's vtable. */
		struct block_count *type = types;
		while (type < types + count && strcmp(type->name, name) != 0)
			type++;
		if (type == types + count)
			count++;
		type->name = name;
		type->blocks += vtable->count.blocks;
		type->bytes += vtable->count.bytes;
		type->error_blocks += vtable->count.error_blocks;
	}
	heap->reading.types = types;
	heap->reading.type_count = count;
}
