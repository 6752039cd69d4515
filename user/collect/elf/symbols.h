/* A file's functions, by name and by address. */
#pragma once

#include "collect/elf/elf_file.h"

/* Passes `visit` each function that `elf` defines, once for each table that lists it. */
void symbols_each(Elf *elf, void (*visit)(void *context, const struct symbol *symbol),
		  void *context);
/* The named function that holds `address`, or null. */
const struct symbol *symbols_find(struct elf_file *file, uint64_t address);
/* The function that holds `address`, named or not. */
bool symbols_function_range(struct elf_file *file, uint64_t address, struct address_range *range);
/* The function of this file that the dynamic linker puts in the slot at `address`, or 0. */
uint64_t symbols_slot_target(const struct elf_file *file, uint64_t address);
