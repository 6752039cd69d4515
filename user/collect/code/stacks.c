#include "collect/code/stacks.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "bpf/unwind.h"
#include "collect/code/files.h"

#define KNOWN_PCS 512
/* Addresses in no file, such as a JIT's, would otherwise have the maps read for every stack. */
#define RESCAN_NS (1 * SECOND)

/* Until its rules arrive, a hot stack is sent again for every call. This cache outruns that. */
struct known_pc {
	struct rule_key key;
	struct location location;
	struct unwind_rule rule;
	bool is_taught;
};

static inline bool read_stack_word(void *stack, __u64 address, __u64 *word)
{
	const struct stack_copy_record *copy = stack;
	uint64_t offset = address - copy->start;
	if (copy->size < sizeof(*word) || offset > copy->size - sizeof(*word))
		return false;
	memcpy(word, (const char *)(copy + 1) + offset, sizeof(*word));
	return true;
}

void stacks_scan_code(struct resolver *resolver)
{
	struct maps maps;
	resolver->code.scanned_ns = clock_monotonic_ns();
	if (!sources_read_maps(resolver->sources, resolver->image, &maps))
		return;
	files_scan(&resolver->code, &resolver->sources->modules, &maps, resolver->image.task, true);
	maps_free(&maps);
}

static struct location find_location(struct resolver *resolver, uint64_t pc)
{
	struct code *code = &resolver->code;
	struct location location = code_location(code, pc);
	if (location.module || clock_monotonic_ns() - code->scanned_ns < RESCAN_NS)
		return location;
	stacks_scan_code(resolver);
	return code_location(code, pc);
}

static struct known_pc *know_pc(struct resolver *resolver, uint64_t code_version, uint64_t pc)
{
	if (!resolver->known_pcs)
		resolver->known_pcs = memory_new(KNOWN_PCS, sizeof(struct known_pc));
	struct known_pc *known =
		&resolver->known_pcs[((pc ^ code_version) * 0x9e3779b97f4a7c15ULL >> 32) %
				     KNOWN_PCS];
	if (known->key.code_version != code_version || known->key.pc != pc ||
	    !known->location.module)
		*known = (struct known_pc){{code_version, pc},
					   .location = find_location(resolver, pc)};
	return known;
}

static struct unwind_rule teach_rule(struct sources *sources, struct known_pc *known)
{
	if (known->is_taught)
		return known->rule;
	const struct location *location = &known->location;
	known->rule = location->module
			      ? modules_rule(&sources->modules, location->module, location->address)
			      : FRAME_POINTER_RULE;
	known->is_taught = true;
	bpf_map_update_elem(sources->programs.maps.rules, &known->key, &known->rule, BPF_ANY);
	return known->rule;
}

/* With no copy the stack is cut, but its next walk gets further. */
static void finish_walk(struct resolver *resolver, struct stack_record *walk,
			const struct stack_copy_record *copy)
{
	static const struct stack_copy_record nothing;
	enum walk_state state = WALK_GOING;
	while (state == WALK_GOING && walk->frame_count < MAX_FRAMES) {
		walk->frames[walk->frame_count++] = walk->cursor.pc;
		struct unwind_rule rule = teach_rule(
			resolver->sources, know_pc(resolver, walk->code_version, walk->cursor.pc));
		state = unwind_step(&walk->cursor, &rule, (void *)(copy ? copy : &nothing));
	}
	walk->state = state;
}

static bool is_allocator_code(struct modules *modules, const struct location *location)
{
	const struct elf_hooks *hooks =
		location->module ? modules_hooks(modules, location->module) : NULL;
	if (!hooks || location->module->summary.is_allocator_library)
		return hooks;
	EACH (range, hooks->ranges, hooks->range_count)
		if (location->address >= range->start && location->address < range->end)
			return true;
	return false;
}

/* A mapping call made inside the allocator belongs to the heap, and to whoever called malloc. */
static struct resolved_stack *locate_frames(struct resolver *resolver,
					    const struct stack_record *walk)
{
	struct location locations[MAX_FRAMES];
	size_t count = MIN(walk->frame_count, MAX_FRAMES), skipped = 0;
	for (size_t i = 0; i < count; i++) {
		locations[i] = know_pc(resolver, walk->code_version, walk->frames[i])->location;
		if (walk->from_syscall &&
		    is_allocator_code(&resolver->sources->modules, &locations[i]))
			skipped = i + 1;
	}
	bool truncated = walk->state != WALK_WHOLE || (count && !locations[count - 1].module);
	/* A guess by frame pointers ends in a word that was no return address. */
	while (count > skipped + 1 && !locations[count - 1].module)
		count--;

	size_t bytes = (count - skipped) * sizeof(*locations);
	struct resolved_stack *stack = memory_new(1, sizeof(*stack) + bytes);
	stack->kind = walk->from_syscall && !skipped ? SITE_MAPPING : SITE_HEAP;
	stack->truncated = truncated;
	stack->location_count = count - skipped;
	memcpy(stack->locations, locations + skipped, bytes);
	return stack;
}

struct resolved_stack *stacks_resolve(struct resolver *resolver, const struct stack_record *record,
				      const struct stack_copy_record *copy)
{
	struct stack_record walk;
	memcpy(&walk, record,
	       offsetof(struct stack_record, frames) + record->frame_count * sizeof(__u64));
	if (walk.state == WALK_NEEDS_RULE)
		finish_walk(resolver, &walk, copy);
	return locate_frames(resolver, &walk);
}
