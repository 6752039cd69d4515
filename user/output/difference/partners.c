/* Which process of one run is which of the other. */
#include <stdlib.h>

#include "base/text.h"
#include "output/difference/parts.h"

#define NO_PARTNER (-1)

/* The rules, the surest first. Each says what two processes must have in common. */
enum rule {
	SAME_PROCESS,
	SAME_PLACE,
	SAME_SERVICE,
	SAME_PROGRAM,
	RULE_COUNT,
};

struct matcher {
	struct catalog names, keys;
	enum rule rule;
};

bool partners_are_one_process(const struct pair *pair)
{
	return pair->now->pid == pair->then->pid && pair->now->started_ms == pair->then->started_ms;
}

static uint32_t key_number(struct matcher *matcher, const struct process *process)
{
	struct catalog *names = &matcher->names;
	const char *program =
		process->executable ? text_base_name(process->executable) : process->name;
	int64_t key[3] = {0};
	if (matcher->rule == SAME_PROCESS) {
		key[0] = process->pid;
		key[1] = process->started_ms;
	} else {
		key[0] = catalog_add_text(names, program);
	}
	if (matcher->rule == SAME_PLACE) {
		key[1] = catalog_add_text(names, process->name);
		key[2] = catalog_add_text(names, process->cgroup);
	} else if (matcher->rule == SAME_SERVICE) {
		key[1] = catalog_add_text(names, process->service);
	}
	return catalog_add(&matcher->keys, key, sizeof(key));
}

/* The processes of `base` that share a key wait in a queue, so that ties go by order. */
static void match(enum rule rule, const struct snapshot *run, const struct snapshot *base,
		  ptrdiff_t *partners, bool *taken)
{
	struct matcher matcher = {.rule = rule};
	/* Both hold an index plus 1. */
	size_t *firsts = memory_new(base->process_count + run->process_count, sizeof(*firsts));
	size_t *nexts = memory_new(base->process_count, sizeof(*nexts));
	for (size_t i = base->process_count; i--;) {
		if (taken[i])
			continue;
		size_t *first = &firsts[key_number(&matcher, &base->processes[i])];
		nexts[i] = *first;
		*first = i + 1;
	}
	for (size_t i = 0; i < run->process_count; i++) {
		size_t *first = &firsts[key_number(&matcher, &run->processes[i])];
		if (partners[i] != NO_PARTNER || !*first)
			continue;
		partners[i] = (ptrdiff_t)*first - 1;
		taken[partners[i]] = true;
		*first = nexts[partners[i]];
	}
	free(firsts);
	free(nexts);
	catalog_free(&matcher.names);
	catalog_free(&matcher.keys);
}

ptrdiff_t *partners_find(const struct snapshot *run, const struct snapshot *base)
{
	ptrdiff_t *partners = memory_new(run->process_count, sizeof(*partners));
	/* Two runs of one process each always match, and the zeroed list says just that. */
	if (run->process_count == 1 && base->process_count == 1)
		return partners;
	EACH (partner, partners, run->process_count)
		*partner = NO_PARTNER;
	bool *taken = memory_new(base->process_count, sizeof(*taken));
	for (enum rule rule = 0; rule < RULE_COUNT; rule++)
		match(rule, run, base, partners, taken);
	free(taken);
	return partners;
}
