#include "collect/holders/marker/tree.h"

#include <stdlib.h>

#include "base/memory.h"

/* More children of one size are the elements of an array. */
#define MOST_ALIKE_CHILDREN 16
/* A longer chain of blocks of one size is a list or a tree. */
#define LONGEST_ALIKE_CHAIN 3
/* Two roots for one place do little harm: they get one name. */
#define RECENT_ROOTS 256
/* Roots are found late too, so members leave them room. */
#define ROOM_FOR_ROOTS (TREE_MAX_NODES / 8)

void tree_init(struct tree *tree)
{
	*tree = (struct tree){memory_new(TREE_MAX_NODES, sizeof(*tree->nodes)), .count = 1};
}

void tree_free(struct tree *tree)
{
	free(tree->nodes);
}

static uint16_t add(struct tree *tree, struct node node)
{
	struct node *parent = &tree->nodes[node.parent];
	node.depth = parent->depth + 1;
	node.previous_sibling = parent->last_child;
	parent->last_child = tree->count;
	parent->crowded |= ++parent->child_count == TREE_MAX_CHILDREN;
	tree->nodes[tree->count] = node;
	return tree->count++;
}

uint16_t tree_root(struct tree *tree, enum node_kind kind, uint64_t place)
{
	uint16_t root = tree->nodes[NO_NODE].last_child;
	for (int i = 0; root && i < RECENT_ROOTS; i++, root = tree->nodes[root].previous_sibling)
		if (tree->nodes[root].kind == kind && tree->nodes[root].place == place)
			return root;
	return tree->count < TREE_MAX_NODES ? add(tree, (struct node){place, .kind = kind})
					    : NO_NODE;
}

static bool are_alike(const struct node *a, const struct node *b)
{
	return a->block.start && a->block.end - a->block.start == b->block.end - b->block.start;
}

static bool is_in_chain(const struct tree *tree, const struct node *child)
{
	const struct node *node = child;
	for (int length = 0; length < LONGEST_ALIKE_CHAIN; length++) {
		node = &tree->nodes[node->parent];
		if (!are_alike(node, child))
			return false;
	}
	return true;
}

uint16_t tree_child(struct tree *tree, struct node child)
{
	struct node *parent = &tree->nodes[child.parent];
	if (parent->child_count >= TREE_MAX_CHILDREN)
		return child.parent;
	int alike = 0;
	for (uint16_t i = parent->last_child; i; i = tree->nodes[i].previous_sibling) {
		if (tree->nodes[i].place == child.place)
			return i;
		alike += are_alike(&tree->nodes[i], &child);
	}
	if (alike >= MOST_ALIKE_CHILDREN && parent->kind != NODE_VARIABLE) {
		parent->crowded = true;
		return child.parent;
	}
	bool has_room =
		tree->count < TREE_MAX_NODES - ROOM_FOR_ROOTS && parent->depth < TREE_MAX_DEPTH;
	return has_room && !is_in_chain(tree, &child) ? add(tree, child) : child.parent;
}
