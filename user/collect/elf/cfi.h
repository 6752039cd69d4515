#pragma once

#include "collect/elf/elf_file.h"

/* The rule for unwinding at `address`, from .eh_frame. */
struct unwind_rule cfi_rule(struct elf_file *file, uint64_t address);
