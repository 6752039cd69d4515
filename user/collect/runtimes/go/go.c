#include "collect/runtimes/recognition.h"
#include "collect/runtimes/runtimes.h"

static bool recognise(struct elf_file *file, struct runtime_file *found)
{
	(void)found;
	return elf_file_section(file->elf, ".go.buildinfo");
}

const struct runtime go_runtime = {
	.name = "go",
	.recognise = recognise,
};
