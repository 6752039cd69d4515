#include "collect/runtimes/node/v8_heap.h"
#include "collect/runtimes/recognition.h"
#include "collect/runtimes/runtimes.h"

static bool recognise(struct elf_file *file, struct runtime_file *found)
{
	if (!recognition_find_symbols(file, (const char *[]){"node_module_register"}, 1, found))
		return false;
	recognition_find_version(file, "/download/release/v", found);
	return true;
}

/* V8's built-in code is in the file, but has no unwind table. All its code keeps frame pointers. */
static bool unwind_rule(void *state, const struct runtime_process *process, uint64_t pc,
			struct unwind_rule *rule)
{
	(void)state;
	*rule = FRAME_POINTER_RULE;
	EACH (segment, process->segments, process->segment_count)
		if (pc - process->bias - segment->address < segment->size)
			return true;
	return false;
}

static const char *read_heap(void *state, const struct runtime_process *process,
			     struct runtime_reading *reading)
{
	(void)state;
	struct maps maps;
	if (maps_read(&maps, process->task, false))
		return "its mappings could not be read";
	struct v8_heap heap = v8_heap_read(process, &maps);
	maps_free(&maps);
	if (!heap.old_bytes)
		return "this version of Node is unsupported: V8's heap was not found";
	int64_t in_use_bytes = heap.old_bytes + heap.young_bytes;
	runtime_reading_add_heap(reading, node_runtime.allocator, in_use_bytes,
				 heap.size_bytes - in_use_bytes);
	/* Objects become old by surviving collections. */
	reading->survived_bytes = heap.old_bytes;
	reading->collection = heap.old_bytes;
	return NULL;
}

const struct runtime node_runtime = {
	.name = "node",
	.library = "libnode.so",
	.recognise = recognise,
	.unwind_rule = unwind_rule,
	.read_heap = read_heap,
	.has_collector = true,
	.is_generational = true,
	.allocator = "v8",
	.heap_name = "V8 heap",
	.advice =
		"to see its objects, start it with `node --heapsnapshot-signal=SIGUSR2`, send that "
		"signal twice, and compare the snapshots in Chrome's DevTools",
	.naming_advice = "To see its JavaScript functions, start it with `node --perf-basic-prof "
			 "--interpreted-frames-native-stack`.",
};
