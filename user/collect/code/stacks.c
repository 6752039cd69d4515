#include "collect/code/stacks.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "bpf/unwind.h"
#include "collect/code/files.h"
#include "collect/runtimes/runtimes.h"

#define KNOWN_FRAMES 512
/* Addresses in no file, such as a JIT's, would otherwise have the maps read for every stack. */
#define RESCAN_NS (1 * SECOND)

/* Until its rules arrive, a hot stack is sent again for every call. This cache outruns that. */
struct known_frame {
	struct rule_key key;
	struct location location;
	const struct location *named; /* by a runtime, in place of `location` */
	size_t named_count;
	struct unwind_rule rule;
	bool is_named, is_taught, was_stale;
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

/* A runtime is asked first, since finding no file means reading the process's maps. */
static void locate(struct resolver *resolver, struct known_frame *known)
{
	uint64_t frame = known->key.pc;
	struct named_frame named;
	bool is_native = frame_kind(frame) == FRAME_NATIVE;
	known->location = is_native ? code_location(&resolver->code, frame) : (struct location){0};
	if (known->location.module)
		return;
	known->is_named = frame_reader_name(resolver->frame_reader, frame, &named);
	known->named_count = named.count;
	known->named =
		pool_copy(&resolver->pool, named.locations, named.count, sizeof(*named.locations));
	if (is_native && !known->is_named)
		known->location = find_location(resolver, frame);
}

static struct known_frame *know_frame(struct resolver *resolver, uint64_t code_version,
				      uint64_t frame)
{
	if (!resolver->known_frames) {
		resolver->known_frames =
			pool_new(&resolver->pool, KNOWN_FRAMES, sizeof(struct known_frame));
		frame_reader_begin(resolver->frame_reader, &resolver->code,
				   sources_live_task(resolver->sources, resolver->image));
	}
	struct known_frame *known =
		&resolver->known_frames[((frame ^ code_version) * 0x9e3779b97f4a7c15ULL >> 32) %
					KNOWN_FRAMES];
	if (known->key.code_version != code_version || known->key.pc != frame) {
		*known = (struct known_frame){.key = {code_version, frame}};
		locate(resolver, known);
	} else if (!known->location.module && !known->is_named &&
		   frame_kind(frame) == FRAME_NATIVE) {
		known->location = find_location(resolver, frame);
		known->is_taught &= !known->location.module;
	}
	return known;
}

static struct unwind_rule find_rule(struct resolver *resolver, const struct known_frame *known)
{
	struct module *module = known->location.module;
	struct unwind_rule rule =
		module ? modules_rule(&resolver->sources->modules, module, known->location.address)
		       : FRAME_POINTER_RULE;
	if (!module || module->summary.runtime.kind)
		frame_reader_rule(resolver->frame_reader, known->key.pc, &rule);
	return rule;
}

static struct unwind_rule teach_rule(struct resolver *resolver, struct known_frame *known)
{
	if (!known->is_taught) {
		known->rule = find_rule(resolver, known);
		known->is_taught = true;
		bpf_map_update_elem(resolver->sources->programs.maps.rules, &known->key,
				    &known->rule, BPF_ANY);
	}
	return known->rule;
}

/* A JIT compiler puts new code where old code was, with no mapping call for BPF to notice. */
static bool had_stale_rule(struct resolver *resolver, struct known_frame *known)
{
	struct unwind_rule old;
	if (!known->is_named || frame_kind(known->key.pc) != FRAME_NATIVE)
		return false;
	if (!known->is_taught) {
		bool had_rule = !bpf_map_lookup_elem(resolver->sources->programs.maps.rules,
						     &known->key, &old);
		struct unwind_rule rule = teach_rule(resolver, known);
		known->was_stale = had_rule && memcmp(&old, &rule, sizeof(rule)) != 0;
	}
	return known->was_stale;
}

/* With no copy the stack is cut, but its next walk gets further. */
static void finish_walk(struct resolver *resolver, struct stack_record *walk,
			const struct stack_copy_record *copy)
{
	static const struct stack_copy_record nothing;
	void *stack = (void *)(copy ? copy : &nothing);
	enum walk_state state = WALK_GOING;
	while (state == WALK_GOING && walk->frame_count < MAX_FRAMES) {
		struct unwind_rule rule =
			teach_rule(resolver, know_frame(resolver, walk->code_version,
							walk->cursor.pc & ADDRESS_MASK));
		walk_add_frame(walk, unwind_frame(&walk->cursor, &rule, stack));
		state = unwind_step(&walk->cursor, &rule, stack);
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

/* For the outermost frame of a call into the allocator. */
static bool is_freeing(const struct location *location)
{
	const struct elf_hooks *hooks = modules_known_hooks(location->module);
	EACH (range, hooks->ranges, MIN(hooks->plan.allocating_ranges, hooks->range_count))
		if (location->address >= range->start && location->address < range->end)
			return false;
	return true;
}

/* The locations of a walk, as they are gathered. */
struct path {
	struct location locations[MAX_FRAMES];
	size_t count;
	bool is_cut;
	/* The interpreted frames that have not been placed yet. */
	const __u64 *interpreted, *interpreted_end;
};

static void add_known(struct path *path, const struct known_frame *known)
{
	EACH (location, known->is_named ? known->named : &known->location,
	      known->is_named ? known->named_count : 1)
		if (path->count < MAX_FRAMES)
			path->locations[path->count++] = *location;
		else
			path->is_cut = true;
}

static bool is_interpreted(uint64_t frame)
{
	return frame_kind(frame) == FRAME_PYTHON || frame_kind(frame) == FRAME_PYTHON_ENTRY;
}

/* Adds those that one call of the interpreter's loop evaluates. */
static void add_interpreted(struct resolver *resolver, const struct stack_record *walk,
			    struct path *path)
{
	while (path->interpreted < path->interpreted_end) {
		uint64_t frame = *path->interpreted++;
		add_known(path, know_frame(resolver, walk->code_version, frame));
		if (frame_kind(frame) == FRAME_PYTHON_ENTRY)
			return;
	}
}

static bool is_interpreter_loop(const struct location *location)
{
	const struct runtime_file *file =
		location->module ? &location->module->summary.runtime : NULL;
	const struct runtime *row = file ? runtimes_row(file->kind) : NULL;
	return row && row->is_interpreter_loop && row->is_interpreter_loop(file, location->address);
}

static bool is_unknown(const struct location *location)
{
	return !location->module && !location->named;
}

static void gather(struct resolver *resolver, const struct stack_record *walk, struct path *path)
{
	const __u64 *frame = walk->frames, *end = frame + walk->frame_count;
	for (path->interpreted = frame; frame < end && is_interpreted(*frame);)
		frame++;
	path->interpreted_end = frame;
	path->is_cut = walk->state != WALK_WHOLE;
	for (bool is_stale = false; frame < end && !is_stale; frame++) {
		struct known_frame *known = know_frame(resolver, walk->code_version, *frame);
		is_stale = had_stale_rule(resolver, known);
		path->is_cut |= is_stale;
		if (path->interpreted < path->interpreted_end &&
		    is_interpreter_loop(&known->location))
			add_interpreted(resolver, walk, path);
		else
			add_known(path, known);
	}
	/* A guess by frame pointers ends in a word that was no return address. */
	path->is_cut |= path->count && is_unknown(&path->locations[path->count - 1]);
	while (path->count > 1 && is_unknown(&path->locations[path->count - 1]))
		path->count--;
	while (path->interpreted < path->interpreted_end)
		add_interpreted(resolver, walk, path);
}

static bool extends_managed_heap(const struct resolved_stack *stack)
{
	/* A mapping call comes through libc's wrapper, or in Go with cgo through two. */
	size_t depth = stack->kind == SITE_MAPPING ? 3 : 1;
	for (size_t i = 0; i < MIN(depth, stack->location_count); i++) {
		const struct module *module = stack->locations[i].module;
		const struct runtime *row =
			module ? runtimes_row(module->summary.runtime.kind) : NULL;
		if (row && stack->kind == SITE_HEAP)
			return row->heap_is_malloc;
		if (row && (row->maps_heap ? row->maps_heap(&module->summary.runtime,
							    stack->locations[i].address)
					   : i < 2))
			return true;
	}
	return false;
}

/* A mapping call made inside the allocator belongs to the heap, and to whoever called malloc. */
static struct resolved_stack *locate_frames(struct resolver *resolver,
					    const struct stack_record *walk)
{
	struct path path = {.count = 0};
	gather(resolver, walk, &path);
	size_t skipped = 0;
	for (size_t i = 0; walk->start != STACK_FROM_CALLER && i < path.count; i++)
		if (is_allocator_code(&resolver->sources->modules, &path.locations[i]))
			skipped = i + 1;

	/* A watchpoint is also hit by calls that allocate nothing. Their stacks are of no use. */
	if (walk->start == STACK_FROM_WATCHPOINT &&
	    (!skipped || is_freeing(&path.locations[skipped - 1])))
		path.count = skipped = 0;

	size_t bytes = (path.count - skipped) * sizeof(*path.locations);
	struct resolved_stack *stack = memory_new(1, sizeof(*stack) + bytes);
	stack->kind = walk->start != STACK_FROM_CALLER && !skipped ? SITE_MAPPING : SITE_HEAP;
	stack->truncated = path.is_cut;
	stack->location_count = path.count - skipped;
	memcpy(stack->locations, path.locations + skipped, bytes);
	stack->extends_managed_heap = extends_managed_heap(stack);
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

void stacks_finish(struct resolver *resolver)
{
	frame_reader_rest(resolver->frame_reader);
	pool_free(&resolver->pool);
	resolver->known_frames = NULL;
}
