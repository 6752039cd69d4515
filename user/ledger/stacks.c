#include "ledger/stacks.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "bpf/unwind.h"

#define KNOWN_PCS 4096
/* The kernel's table evicts rules, so one that is missed again after this is put back. */
#define RULE_FRESH_NS (500 * MILLISECOND)
#define RESCAN_NS (1 * SECOND)
#define MOST_AWAITING 64
#define MOST_SPARE_ALIASES 200000

struct alias {
	UT_hash_handle hh;
	uint64_t stack;
	struct callsite *callsite;
};

/* Until its rules arrive, a hot stack is sent again for every call. We must outrun that. */
struct known_pc {
	struct rule_key key;
	struct location location;
	struct unwind_rule rule;
	int64_t sent_ns;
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

static struct location find_location(struct ledger *ledger, struct image *image, uint64_t pc)
{
	struct location location = code_location(&image->code, pc);
	if (location.module ||
	    (image->code.is_whole && clock_monotonic_ns() - image->code.scanned_ns < RESCAN_NS))
		return location;
	ledger_scan_code(ledger, image, true);
	image->code.is_whole = true;
	return code_location(&image->code, pc);
}

static struct known_pc *know_pc(struct ledger *ledger, struct image *image, uint64_t code_version,
				uint64_t pc)
{
	if (!ledger->known_pcs)
		ledger->known_pcs = memory_new(KNOWN_PCS, sizeof(struct known_pc));
	struct known_pc *known =
		&ledger->known_pcs[((pc ^ code_version) * 0x9e3779b97f4a7c15ULL >> 32) % KNOWN_PCS];
	if (known->key.code_version != code_version || known->key.pc != pc ||
	    !known->location.module)
		*known = (struct known_pc){{code_version, pc},
					   .location = find_location(ledger, image, pc)};
	return known;
}

static struct unwind_rule teach_rule(struct ledger *ledger, struct known_pc *known, int64_t now)
{
	if (known->sent_ns && now - known->sent_ns < RULE_FRESH_NS)
		return known->rule;
	known->rule = known->location.module
			      ? modules_rule(&ledger->modules, known->location.module,
					     known->location.address)
			      : FRAME_POINTER_RULE;
	known->sent_ns = now;
	bpf_map_update_elem(ledger->programs.maps.rules, &known->key, &known->rule, BPF_ANY);
	return known->rule;
}

static bool is_allocator_code(struct ledger *ledger, const struct location *location)
{
	const struct elf_hooks *hooks =
		location->module ? modules_hooks(&ledger->modules, location->module) : NULL;
	if (!hooks || location->module->summary.is_allocator_library)
		return hooks;
	EACH (range, hooks->ranges, hooks->range_count)
		if (location->address >= range->start && location->address < range->end)
			return true;
	return false;
}

/* A mapping call made inside the allocator belongs to the heap, and to whoever called malloc. */
static struct callsite *make_callsite(struct ledger *ledger, struct image *image,
				      const struct stack_record *walk)
{
	struct location locations[MAX_FRAMES];
	size_t count = MIN(walk->frame_count, MAX_FRAMES), skipped = 0;
	for (size_t i = 0; i < count; i++) {
		locations[i] =
			know_pc(ledger, image, walk->code_version, walk->frames[i])->location;
		if (walk->from_syscall && is_allocator_code(ledger, &locations[i]))
			skipped = i + 1;
	}
	bool truncated = walk->state != WALK_WHOLE || (count && !locations[count - 1].module);
	/* A guess by frame pointers ends in a word that was no return address. */
	while (count > skipped + 1 && !locations[count - 1].module)
		count--;
	struct callsite *callsite = callsites_get(
		&image->callsites, walk->from_syscall && !skipped ? SITE_MAPPING : SITE_HEAP,
		locations + skipped, count - skipped, truncated);
	ledger->lost.stacks += count > skipped && !callsite->location_count;
	return callsite;
}

static struct alias *find_alias(const struct image *image, uint64_t stack)
{
	struct alias *alias;
	HASH_FIND_KEY(image->aliases, stack, alias);
	return alias;
}

static void add_alias(struct ledger *ledger, struct image *image, const struct stack_record *walk)
{
	struct callsite *callsite = make_callsite(ledger, image, walk);
	/* Provisional ids whose block record was lost would pile up. */
	if (HASH_COUNT(image->aliases) >= image->callsites.most + MOST_SPARE_ALIASES) {
		ledger->lost.stacks++;
		return;
	}
	struct alias *alias = memory_new(1, sizeof(*alias));
	alias->stack = walk->stack;
	alias->callsite = callsite;
	HASH_ADD_KEY(image->aliases, stack, alias);
}

static struct stack_record *find_awaiting(const struct image *image, uint64_t stack)
{
	EACH (walk, image->awaiting_copy, image->awaiting_count)
		if (walk->stack == stack)
			return walk;
	return NULL;
}

/* `copy` is null if it was lost: the stack is then cut, but its next walk gets further. */
static void finish_walk(struct ledger *ledger, struct image *image, struct stack_record *walk,
			const struct stack_copy_record *copy)
{
	static const struct stack_copy_record nothing;
	int64_t now = clock_monotonic_ns();
	enum walk_state state = WALK_GOING;
	while (state == WALK_GOING && walk->frame_count < MAX_FRAMES) {
		walk->frames[walk->frame_count++] = walk->cursor.pc;
		struct unwind_rule rule = teach_rule(
			ledger, know_pc(ledger, image, walk->code_version, walk->cursor.pc), now);
		state = unwind_step(&walk->cursor, &rule, (void *)(copy ? copy : &nothing));
	}
	walk->state = state;
	add_alias(ledger, image, walk);
	*walk = image->awaiting_copy[--image->awaiting_count];
}

void stacks_add(struct ledger *ledger, struct image *image, const struct stack_record *record)
{
	if (record->state != WALK_NEEDS_RULE) {
		if (!find_alias(image, record->stack))
			add_alias(ledger, image, record);
		return;
	}
	if (image->awaiting_count == MOST_AWAITING)
		finish_walk(ledger, image, image->awaiting_copy, NULL);
	memcpy(APPEND(image->awaiting_copy, image->awaiting_count), record,
	       offsetof(struct stack_record, frames) + record->frame_count * sizeof(__u64));
}

void stacks_add_copy(struct ledger *ledger, struct image *image,
		     const struct stack_copy_record *copy)
{
	struct stack_record *walk = find_awaiting(image, copy->stack);
	if (walk)
		finish_walk(ledger, image, walk, copy);
}

struct callsite *stacks_callsite(struct ledger *ledger, struct image *image, uint64_t stack,
				 enum site_kind kind)
{
	struct stack_record *walk = find_awaiting(image, stack);
	if (walk)
		finish_walk(ledger, image, walk, NULL);
	const struct alias *alias = find_alias(image, stack);
	return alias ? alias->callsite : callsites_get(&image->callsites, kind, NULL, 0, false);
}

void stacks_forget(struct image *image, uint64_t stack)
{
	struct alias *alias = stack & STACK_PROVISIONAL ? find_alias(image, stack) : NULL;
	if (alias) {
		HASH_REMOVE(image->aliases, alias);
		free(alias);
	}
}

void stacks_forget_all(struct image *image)
{
	HASH_RELEASE(image->aliases, free);
	free(image->awaiting_copy);
	image->awaiting_copy = NULL;
	image->awaiting_count = 0;
}
