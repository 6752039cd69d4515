#include "collect/elf/placement.h"

#include <stdlib.h>

#include "base/memory.h"
#include "collect/elf/instructions.h"
#include "collect/elf/symbols.h"

#define LONGEST_FUNCTION_BYTES (256 * KIB)
#define LONGEST_LEAD_IN 16
#define STUB_INSTRUCTIONS 5
#define STUB_BYTES 32

struct survey {
	struct elf_file *file;
	struct decoder *decoder;
	const struct hooked_function *functions;
	size_t function_count;
	struct elf_hooks *hooks;
	uint64_t *targets; /* of every jump seen */
	size_t target_count;
};

static bool is_hooked(const struct survey *survey, uint64_t address)
{
	EACH (function, survey->functions, survey->function_count)
		if (function->address == address)
			return true;
	return false;
}

static bool is_in_section(const struct survey *survey, const char *name, uint64_t address)
{
	GElf_Shdr header;
	return gelf_getshdr(elf_file_section(survey->file->elf, name), &header) &&
	       address - header.sh_addr < header.sh_size;
}

/* Where a jump to `target` ends up: past a PLT stub, or 0 if that is in another file. */
static uint64_t past_stub(const struct survey *survey, uint64_t target)
{
	if (!is_in_section(survey, ".plt", target) && !is_in_section(survey, ".plt.sec", target) &&
	    !is_in_section(survey, ".plt.got", target))
		return target;
	struct instruction instruction = {.next = target};
	for (int i = 0; i < STUB_INSTRUCTIONS; i++)
		if (decoder_read(survey->decoder, instruction.next, target + STUB_BYTES,
				 &instruction) &&
		    instruction.jump_slot)
			return symbols_slot_target(survey->file, instruction.jump_slot);
	return 0;
}

static void add_function(struct survey *survey, uint64_t address)
{
	struct elf_hooks *hooks = survey->hooks;
	EACH (known, hooks->ranges, hooks->range_count)
		if (address >= known->start && address < known->end)
			return;
	struct address_range range;
	if (hooks->range_count < ELF_MAX_ALLOCATOR_RANGES &&
	    symbols_function_range(survey->file, address, &range) &&
	    range.end - range.start <= LONGEST_FUNCTION_BYTES)
		hooks->ranges[hooks->range_count++] = range;
}

/* Finds a function's return instructions, and queues the functions that it jumps to. */
static void sweep(struct survey *survey, struct address_range range, bool wants_exits, bool of_new)
{
	struct plan *plan = &survey->hooks->plan;
	struct instruction at = {.next = range.start};
	while (decoder_read(survey->decoder, at.next, range.end, &at)) {
		uint64_t offset, target = at.jump_target;
		if (at.returns && wants_exits && plan->exit_count < PLAN_MAX_EXITS &&
		    elf_file_bytes(survey->file, at.address, 1, &offset))
			plan->exits[plan->exit_count++] = (struct plan_exit){offset, of_new};
		if (target)
			*APPEND(survey->targets, survey->target_count) = target;
		if (target >= range.start && target < range.end)
			continue;
		if (target)
			target = past_stub(survey, target);
		else if (at.jump_slot)
			target = symbols_slot_target(survey->file, at.jump_slot);
		/* A tail call to a hooked function has its result taken there. */
		if (target && !is_hooked(survey, target))
			add_function(survey, target);
	}
}

static void survey_roles(struct survey *survey, uint32_t roles)
{
	struct elf_hooks *hooks = survey->hooks;
	uint32_t next = hooks->range_count;
	EACH (function, survey->functions, survey->function_count)
		if (roles & ROLE_BIT(function->role))
			add_function(survey, function->address);
	for (; next < hooks->range_count; next++)
		sweep(survey, hooks->ranges[next], roles != ROLE_BIT(ROLE_FREE),
		      roles == ROLE_BIT(ROLE_NEW));
}

static bool is_jumped_to(const struct survey *survey, uint64_t address)
{
	EACH (target, survey->targets, survey->target_count)
		if (*target == address)
			return true;
	return false;
}

/* The first emulated instruction that each call passes just once, with the arguments that its
 * role reads still in place; failing that, the function's first. */
static struct plan_entry choose_entry(const struct survey *survey,
				      const struct hooked_function *function)
{
	static const uint8_t arguments_read[ROLE_COUNT] = {
		[ROLE_MALLOC] = 1,	 [ROLE_CALLOC] = 3,   [ROLE_REALLOC] = 3,
		[ROLE_REALLOCARRAY] = 7, [ROLE_MEMALIGN] = 2, [ROLE_POSIX_MEMALIGN] = 5,
		[ROLE_VALLOC] = 1,	 [ROLE_NEW] = 1,      [ROLE_FREE] = 1};
	struct instruction at = {.next = function->address};
	uint8_t written = 0;
	bool second_holds_first = false;
	for (int i = 0; i < LONGEST_LEAD_IN; i++) {
		if (!decoder_read(survey->decoder, at.next, UINT64_MAX, &at) ||
		    (i && is_jumped_to(survey, at.address)))
			break;
		if (at.emulated && !(written & arguments_read[function->role]))
			return (struct plan_entry){at.address, function->role, false};
		/* mimalloc moves the size to where memalign has it. */
		if (at.emulated && function->role == ROLE_MALLOC && second_holds_first)
			return (struct plan_entry){at.address, ROLE_MEMALIGN, false};
		if (!at.plain)
			break;
		if (at.arguments_written & 2)
			second_holds_first = at.copies_first_to_second && !(written & 1);
		written |= at.arguments_written;
	}
	return (struct plan_entry){function->address, function->role, true};
}

void placement_plan(struct elf_file *file, const struct hooked_function *functions, size_t count,
		    struct elf_hooks *hooks)
{
	struct survey survey = {file, decoder_new(file), functions, count, .hooks = hooks};
	survey_roles(&survey, ROLE_BIT(ROLE_NEW));
	survey_roles(&survey, RETURNING_ROLES);
	survey_roles(&survey, ROLE_BIT(ROLE_FREE));

	struct plan *plan = &hooks->plan;
	EACH (function, functions, count) {
		struct plan_entry entry = choose_entry(&survey, function);
		if (elf_file_bytes(file, entry.offset, 1, &entry.offset))
			plan->entries[plan->entry_count++] = entry;
	}
	free(survey.targets);
	decoder_free(survey.decoder);
}
