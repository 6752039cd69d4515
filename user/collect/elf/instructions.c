#include "collect/elf/instructions.h"

#include <capstone/capstone.h>
#include <stdlib.h>

#include "base/memory.h"

struct decoder {
	const struct elf_file *file;
	csh capstone;
	cs_insn *current;
	uint64_t page, slot; /* arm64 builds a slot's address over several instructions */
};

static bool in_group(const struct decoder *decoder, unsigned int group)
{
	return cs_insn_group(decoder->capstone, decoder->current, group);
}

#ifdef __x86_64__
#define ARCHITECTURE CS_ARCH_X86, CS_MODE_64

enum {
	STACK_BIT = 1 << 3
};

/* A bit for each argument register that the instruction writes, and STACK_BIT. */
static uint8_t registers_written(const struct decoder *decoder)
{
	static const uint16_t names[][8] = {
		{X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
		{X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
		{X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
		{X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL, X86_REG_RBP, X86_REG_EBP,
		 X86_REG_BP, X86_REG_BPL}};
	cs_regs read, written;
	uint8_t read_count, written_count, bits = 0;
	if (cs_regs_access(decoder->capstone, decoder->current, read, &read_count, written,
			   &written_count))
		return UINT8_MAX;
	EACH (reg, written, written_count)
		for (size_t bit = 0; bit < COUNT_OF(names); bit++)
			EACH (name, names[bit], COUNT_OF(*names))
				bits |= (*reg == *name) << bit;
	return bits;
}

static bool is_plain(unsigned int id)
{
	return id == X86_INS_ENDBR64 || id == X86_INS_TEST || id == X86_INS_CMP ||
	       id == X86_INS_MOV || id == X86_INS_LEA || id == X86_INS_ADD || id == X86_INS_SUB ||
	       id == X86_INS_AND || id == X86_INS_XOR || id == X86_INS_SHR || id == X86_INS_MOVZX ||
	       id == X86_INS_MOVABS;
}

static void classify(struct decoder *decoder, struct instruction *out)
{
	const cs_insn *current = decoder->current;
	const cs_x86_op *operand = &current->detail->x86.operands[0];
	bool jumps = in_group(decoder, CS_GRP_JUMP);
	out->returns = current->id == X86_INS_RET;
	if (jumps && operand->type == X86_OP_IMM)
		out->jump_target = (uint64_t)operand->imm;
	if (jumps && operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
		out->jump_slot = out->next + operand->mem.disp;
	out->emulated = out->jump_target || (current->id == X86_INS_PUSH && current->size <= 2 &&
					     operand->type == X86_OP_REG);
	uint8_t written = registers_written(decoder);
	out->plain = is_plain(current->id) && !(written & STACK_BIT);
	out->arguments_written = written & ~STACK_BIT;
	out->copies_first_to_second = current->id == X86_INS_MOV && operand[0].type == X86_OP_REG &&
				      operand[0].reg == X86_REG_RSI &&
				      operand[1].type == X86_OP_REG &&
				      operand[1].reg == X86_REG_RDI;
}

#else
#define ARCHITECTURE CS_ARCH_ARM64, CS_MODE_ARM

/* Only branches are emulated here, and functions rarely reach one with their stack unmoved. */
static void classify(struct decoder *decoder, struct instruction *out)
{
	const cs_insn *current = decoder->current;
	const cs_arm64 *detail = &current->detail->arm64;
	const cs_arm64_op *last = &detail->operands[detail->op_count ? detail->op_count - 1 : 0];
	bool calls = current->id == ARM64_INS_BL || current->id == ARM64_INS_BLR;
	out->returns = current->id == ARM64_INS_RET;
	if (current->id == ARM64_INS_ADRP)
		decoder->page = (uint64_t)last->imm;
	else if (current->id == ARM64_INS_LDR && last->type == ARM64_OP_MEM)
		decoder->slot = decoder->page + last->mem.disp;
	else if (current->id == ARM64_INS_BR)
		out->jump_slot = decoder->slot;
	else if (!calls && in_group(decoder, CS_GRP_JUMP) && last->type == ARM64_OP_IMM)
		out->jump_target = (uint64_t)last->imm;
	out->emulated = out->jump_target;
}
#endif

struct decoder *decoder_new(const struct elf_file *file)
{
	struct decoder *decoder = memory_new(1, sizeof(*decoder));
	decoder->file = file;
	if (cs_open(ARCHITECTURE, &decoder->capstone) ||
	    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON) ||
	    !(decoder->current = cs_malloc(decoder->capstone)))
		memory_exhausted();
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	cs_free(decoder->current, 1);
	cs_close(&decoder->capstone);
	free(decoder);
}

bool decoder_read(struct decoder *decoder, uint64_t address, uint64_t end, struct instruction *out)
{
	size_t size = address < end ? MIN(end - address, 16) : 0;
	const uint8_t *code = elf_file_bytes(decoder->file, address, size, NULL);
	*out = (struct instruction){.address = address, .next = address};
	if (!code || !size)
		return false;
	if (cs_disasm_iter(decoder->capstone, &code, &size, &out->next, decoder->current)) {
		classify(decoder, out);
		return true;
	}
#ifdef __aarch64__
	/* Instructions have one length here, so one that Capstone does not know can be passed. */
	out->next = address + 4;
	return true;
#else
	return false;
#endif
}
