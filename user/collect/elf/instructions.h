/* What probe placement needs to know of this machine's instructions. */
#pragma once

#include "collect/elf/elf_file.h"

struct instruction {
	uint64_t address, next;
	bool returns;
	/* The kernel emulates it at a breakpoint, which is four times as quick as stepping it. */
	bool emulated;
	/* Falls through, and leaves the stack and frame pointers as they were. */
	bool plain;
	uint8_t arguments_written; /* one bit for each of the first three */
	bool copies_first_to_second;
	uint64_t jump_target; /* of a direct jump, or 0 */
	uint64_t jump_slot;   /* the memory that an indirect jump goes through, or 0 */
};

struct decoder *decoder_new(const struct elf_file *file);
void decoder_free(struct decoder *decoder);
/* Decodes the instruction at `address`, which must end by `end`. */
bool decoder_read(struct decoder *decoder, uint64_t address, uint64_t end, struct instruction *out);
