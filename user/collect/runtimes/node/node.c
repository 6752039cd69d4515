#include "collect/runtimes/recognition.h"
#include "collect/runtimes/runtimes.h"

static bool recognise(struct elf_file *file, struct runtime_file *found)
{
	if (!recognition_find_symbols(file, (const char *[]){"node_module_register"}, 1, found))
		return false;
	recognition_find_version(file, "/download/release/v", found);
	return true;
}

const struct runtime node_runtime = {
	.name = "node",
	.library = "libnode.so",
	.recognise = recognise,
};
