#include "collect/holders/marker/report.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* An element of an array is worth a path of its own only if it holds a quarter of the array's. */
#define ELEMENT_DIVISOR 4
/* No process has so much, and sums of a report's figures stay far from overflow. */
#define MOST_BYTES (1LL << 52)
#define MOST_ERRNO 4096

struct weight {
	int64_t bytes;
	uint32_t node;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct weight *a = left, *b = right;
	if (a->bytes != b->bytes)
		return a->bytes < b->bytes ? 1 : -1;
	return (a->node > b->node) - (a->node < b->node);
}

static int most_bytes_first(const void *left, const void *right)
{
	const struct block_class *a = left, *b = right;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static uint32_t copy_largest(struct block_class *out, size_t most, const struct class_tally *tally)
{
	struct block_class *all = memory_new(tally->count, sizeof(*all));
	size_t count = 0;
	EACH (class, tally->slots, TALLY_SLOTS)
		if (class->blocks)
			all[count++] = *class;
	qsort(all, count, sizeof(*all), most_bytes_first);
	count = MIN(count, most);
	memcpy(out, all, count * sizeof(*out));
	free(all);
	return count;
}

/* Copies the heaviest nodes, and sets `copies[i]` for those. A parent weighs at least as much as
 * its child, so it comes first. */
static void copy_heaviest(struct search_report *report, const struct tree *tree, uint16_t *copies)
{
	int64_t *totals = memory_new(tree->count, sizeof(*totals));
	struct weight *weights = memory_new(tree->count, sizeof(*weights));
	for (size_t i = tree->count - 1; i > NO_NODE; i--) {
		totals[i] += tree->nodes[i].bytes;
		totals[tree->nodes[i].parent] += totals[i];
		weights[i] = (struct weight){totals[i], i};
	}
	qsort(weights, tree->count, sizeof(*weights), heaviest_first);
	report->node_count = 1;
	EACH (weight, weights, tree->count) {
		const struct node *node = &tree->nodes[weight->node];
		bool is_minor = tree->nodes[node->parent].crowded &&
				weight->bytes < totals[node->parent] / ELEMENT_DIVISOR;
		if (!weight->bytes || report->node_count == REPORT_NODES)
			break;
		if (node->parent && (is_minor || !copies[node->parent]))
			continue;
		copies[weight->node] = report->node_count;
		report->nodes[report->node_count++] =
			(struct node){node->place, node->pointer, node->block,
				      .parent = copies[node->parent], .kind = node->kind};
	}
	free(totals);
	free(weights);
}

void report_set_kept(struct search_report *report, const struct tree *tree,
		     const struct class_tally *kept)
{
	uint16_t *copies = memory_new(tree->count, sizeof(*copies));
	copy_heaviest(report, tree, copies);
	for (size_t i = 0; i < tree->count; i++) {
		copies[i] = copies[i] ? copies[i] : copies[tree->nodes[i].parent];
		report->nodes[copies[i]].bytes += tree->nodes[i].bytes;
		report->nodes[copies[i]].blocks += tree->nodes[i].blocks;
	}
	struct class_tally merged;
	class_tally_init(&merged);
	EACH (slot, kept->slots, TALLY_SLOTS) {
		struct block_class class = *slot;
		class.node = copies[class.node];
		if (class.blocks && class.node)
			class_tally_add(&merged, &class);
	}
	report->kept_count = copy_largest(report->kept, REPORT_KEPT_CLASSES, &merged);
	class_tally_free(&merged);
	free(copies);
}

void report_set_lost(struct search_report *report, const struct class_tally *lost)
{
	report->lost_count = copy_largest(report->lost, REPORT_LOST_CLASSES, lost);
	EACH (class, lost->slots, TALLY_SLOTS) {
		report->lost_bytes += class->bytes;
		report->lost_blocks += class->blocks;
	}
}

static bool is_amount(int64_t value)
{
	return value >= 0 && value <= MOST_BYTES;
}

static bool are_sound(const struct block_class *classes, size_t count, size_t node_count)
{
	EACH (class, classes, count)
		if (class->node >= node_count || !is_amount(class->bytes) ||
		    !is_amount(class->blocks) || !is_amount((int64_t) class->size_bytes))
			return false;
	return true;
}

bool report_is_sound(const struct search_report *report)
{
	if (report->doubt >= DOUBT_COUNT || report->node_count > REPORT_NODES ||
	    report->kept_count > REPORT_KEPT_CLASSES || report->lost_count > REPORT_LOST_CLASSES)
		return false;
	for (size_t i = 1; i < report->node_count; i++) {
		const struct node *node = &report->nodes[i];
		if (node->parent >= i || node->kind >= NODE_KIND_COUNT || !is_amount(node->bytes) ||
		    !is_amount(node->blocks))
			return false;
	}
	return report->failure <= 0 && report->failure > -MOST_ERRNO &&
	       is_amount(report->heap_bytes) && is_amount(report->lost_bytes) &&
	       is_amount(report->lost_blocks) &&
	       are_sound(report->kept, report->kept_count, report->node_count) &&
	       are_sound(report->lost, report->lost_count, 1);
}
