#include "collect/runtimes/recognition.h"
#include "collect/runtimes/runtimes.h"

static bool recognise(struct elf_file *file, struct runtime_file *found)
{
	if (!recognition_find_symbols(file, (const char *[]){"gHotSpotVMStructs"}, 1, found))
		return false;
	recognition_find_version(file, " JRE (", found);
	return true;
}

const struct runtime hotspot_runtime = {
	.name = "jvm",
	.library = "libjvm.so",
	.recognise = recognise,
};
