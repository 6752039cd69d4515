/* An ELF file that the worker has open: its segments, symbols and functions. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "collect/elf/protocol.h"

struct symbol {
	uint64_t address, size;
	const char *name;
	int rank; /* of the names for one address, the highest is shown */
};

struct elf_file {
	Elf *elf, *debug; /* `debug` is null unless a separate debug file matches */
	/* These are read when first needed. */
	struct symbol *symbols; /* functions, by address */
	size_t symbol_count;
	Dwarf *dwarf;
	Dwarf_CFI *cfi;
	struct source *source;
	struct go_module *go;
	bool symbols_read, dwarf_read, cfi_read, go_read;
};

/* The descriptors must outlive the file; `debug_fd` may be -1. Null if it is not ELF. */
struct elf_file *elf_file_open(int fd, int debug_fd);
void elf_file_close(struct elf_file *file);

void elf_file_summarise(struct elf_file *file, struct elf_summary *summary);
/* The file's debug info, wherever that is kept, or null. It lasts as long as the file. */
Dwarf *elf_file_dwarf(struct elf_file *file);
/* True if it is for the machine that we run on. */
bool elf_file_is_native(const struct elf_file *file);
Elf_Scn *elf_file_section(Elf *elf, const char *name);
/* The file's bytes for `size` bytes at `address`, or null. `offset` may be null. */
const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, uint64_t size,
			      uint64_t *offset);
