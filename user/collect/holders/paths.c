#include "collect/holders/paths.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What is left at a shorter path is not worth a row below a fiftieth of what the path holds, nor
 * is a type below a fiftieth of its holder. */
#define MINOR_DIVISOR 50

struct choice {
	struct pool *pool;
	struct holder *holders;
	size_t count;
};

/* Shares that follow one another, and have their first steps in common. */
struct branch {
	struct share *first, *end;
	int64_t bytes;
};

static int compare_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : !!a - !!b;
}

/* By the first `steps` of their paths. A path comes before those that go on from it. */
static int compare_paths(const struct share *a, const struct share *b, size_t steps)
{
	int order = a->root != b->root ? (int)a->root - (int)b->root
				       : compare_text(a->module, b->module);
	for (size_t i = 0; !order && i < steps && (i < a->path_count || i < b->path_count); i++)
		order = compare_text(i < a->path_count ? a->path[i] : NULL,
				     i < b->path_count ? b->path[i] : NULL);
	return order;
}

static int by_path(const void *left, const void *right)
{
	return compare_paths(left, right, SIZE_MAX);
}

static int by_type(const void *left, const void *right)
{
	return compare_text(((const struct share *)left)->type,
			    ((const struct share *)right)->type);
}

static int largest_share_first(const void *left, const void *right)
{
	const struct share *a = left, *b = right;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static struct branch branch_at(struct share *first, const struct share *end, size_t steps)
{
	struct branch branch = {first, .end = first};
	for (; branch.end < end && !compare_paths(first, branch.end, steps); branch.end++)
		branch.bytes += branch.end->bytes;
	return branch;
}

static void set_types(struct holder *holder, struct branch branch, struct pool *pool)
{
	size_t count = branch.end - branch.first, kinds = 0;
	struct share *types =
		memcpy(memory_new(count, sizeof(*types)), branch.first, count * sizeof(*types));
	qsort(types, count, sizeof(*types), by_type);
	EACH (share, types, count)
		if (kinds && !by_type(share, &types[kinds - 1]))
			types[kinds - 1].bytes += share->bytes;
		else if (share->type)
			types[kinds++] = *share;
	qsort(types, kinds, sizeof(*types), largest_share_first);
	holder->types = pool_new(pool, PATHS_MAX_TYPES, sizeof(*holder->types));
	EACH (type, types, MIN(kinds, PATHS_MAX_TYPES))
		if (type->bytes > holder->bytes / MINOR_DIVISOR)
			holder->types[holder->type_count++] = type->type;
	free(types);
}

static void add_holder(struct choice *choice, struct branch branch, size_t steps)
{
	struct holder *holder = APPEND(choice->holders, choice->count);
	*holder = (struct holder){
		branch.first->root,
		branch.first->module,
		pool_copy(choice->pool, branch.first->path, steps, sizeof(*holder->path)),
		steps,
		.bytes = branch.bytes,
		.block_bytes = UNKNOWN,
		.growth_bytes_per_second = NAN};
	EACH (share, branch.first, branch.end - branch.first)
		holder->blocks += share->blocks;
	set_types(holder, branch, choice->pool);
}

/* The next step that holds more than half of `branch`; it has no shares if there is none. */
static struct branch main_branch(struct branch branch, size_t steps)
{
	for (struct branch next = {.end = branch.first}; next.end < branch.end;) {
		next = branch_at(next.end, branch.end, steps + 1);
		if (next.first->path_count > steps && next.bytes > branch.bytes / 2)
			return next;
	}
	return (struct branch){0};
}

/* It uses the shares up. */
static void choose_in(struct choice *choice, struct branch branch, size_t steps)
{
	int64_t least = branch.bytes / MINOR_DIVISOR;
	while (branch.bytes > least) {
		struct branch next = main_branch(branch, steps);
		if (!next.first) {
			add_holder(choice, branch, steps);
			return;
		}
		choose_in(choice, next, steps + 1);
		memmove(next.first, next.end, (branch.end - next.end) * sizeof(*next.end));
		branch.end -= next.end - next.first;
		branch.bytes -= next.bytes;
	}
}

struct holder *paths_choose(struct share *shares, size_t count, struct pool *pool,
			    size_t *holder_count)
{
	struct choice choice = {.pool = pool};
	*holder_count = 0;
	if (!count)
		return NULL;
	qsort(shares, count, sizeof(*shares), by_path);
	for (struct branch root = {.end = shares}; root.end < shares + count;) {
		root = branch_at(root.end, shares + count, 1);
		choose_in(&choice, root, 1);
	}
	if (choice.holders)
		qsort(choice.holders, choice.count, sizeof(*choice.holders), holder_largest_first);
	*holder_count = MIN(choice.count, PATHS_MAX_HOLDERS);
	struct holder *holders = pool_copy(pool, choice.holders, *holder_count, sizeof(*holders));
	free(choice.holders);
	return holders;
}
