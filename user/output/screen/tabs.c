/* The tables on a process's page. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output/describe.h"
#include "output/screen/label.h"
#include "output/screen/pages.h"
#include "output/totals.h"
#include "snapshot/headline.h"

#define MAX_FIGURES 3
#define RATE_FIGURE 2 /* always an estimate, and so not marked */
#define FIGURE_WIDTH 8
#define MIN_HEIGHT_FOR_STACK 7
#define MAX_HOLDER_BYTES 1024

/* One line of a table. */
struct item {
	uint64_t key; /* finds it again in a later snapshot */
	int64_t bytes;
	bool estimated;
	struct short_text figures[MAX_FIGURES];
	const char *text;
	const struct site *site;
	bool is_lost;
};

struct items {
	struct pool pool;
	struct item *all;
	int count;
};

struct table {
	const char *name;
	const char *titles[MAX_FIGURES], *text_title;
	const char *field; /* whose reason explains an empty table */
	const char *when_empty;
	void (*collect)(struct items *items, const struct process *process);
};

static uint64_t mix_text(uint64_t key, const char *text)
{
	return scroll_key(key, text, text ? strlen(text) : 0);
}

/* A native frame's name may come later; other frames have nothing but their name and line. */
static uint64_t frame_key(uint64_t key, const struct frame *frame)
{
	uint64_t place = frame->language ? (uint64_t)frame->line : frame->offset;
	return scroll_key(mix_text(key, frame->language ? frame->function : frame->module), &place,
			  sizeof(place));
}

static void collect_kind(struct items *items, const struct process *process, enum site_kind kind)
{
	EACH (site, process->sites, process->site_count) {
		if (site->kind != kind)
			continue;
		uint64_t key = SCROLL_KEY_SEED;
		EACH (frame, site->frames, site->frame_count)
			key = frame_key(key, frame);
		*APPEND(items->all, items->count) = (struct item){
			key,
			site->live_bytes,
			site->estimated,
			{text_bytes(site->live_bytes),
			 kind == SITE_HEAP ? text_count(site->live_blocks)
					   : text_bytes(site->resident_bytes),
			 label_growth(site->growth_bytes_per_second, text_bytes)},
			.text = "(other sites)",
			.site = site,
		};
	}
}

static void collect_sites(struct items *items, const struct process *process)
{
	collect_kind(items, process, SITE_HEAP);
}

static void collect_mappings(struct items *items, const struct process *process)
{
	collect_kind(items, process, SITE_MAPPING);
}

/* With several heaps, a line says which it is in. */
static void add_blocks(struct items *items, const struct process *process, const struct heap *heap,
		       struct heap_type type)
{
	const char *text = type.name;
	if (process->heap_count > 1)
		text = pool_format(&items->pool, "%s  [%s]", type.name, heap->allocator);
	*APPEND(items->all, items->count) = (struct item){
		mix_text(SCROLL_KEY_SEED, text),
		type.bytes,
		heap->estimated,
		{text_bytes(type.bytes), text_count(type.blocks),
		 label_growth(type.growth_blocks_per_second, text_count)},
		.text = text,
	};
}

static int by_bytes(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
				    : (a->key > b->key) - (a->key < b->key);
}

static void sort_items(struct items *items)
{
	if (items->all)
		qsort(items->all, items->count, sizeof(*items->all), by_bytes);
}

static void collect_sizes(struct items *items, const struct process *process)
{
	struct heap_list heaps = totals_heaps(process);
	EACH (heap, heaps.all, heaps.count)
		EACH (size, heap->sizes, heap->size_count) {
			const char *name =
				pool_format(&items->pool, "%lld B", (long long)size->size_bytes);
			add_blocks(items, process, heap,
				   (struct heap_type){name, size->blocks,
						      size->size_bytes * size->blocks,
						      size->growth_blocks_per_second});
		}
	sort_items(items);
}

static void collect_types(struct items *items, const struct process *process)
{
	struct heap_list heaps = totals_heaps(process);
	EACH (heap, heaps.all, heaps.count)
		EACH (type, heap->types, heap->type_count)
			add_blocks(items, process, heap, *type);
	sort_items(items);
}

static void collect_holders(struct items *items, const struct process *process)
{
	EACH (holder, process->holders, process->holder_count) {
		char text[MAX_HOLDER_BYTES];
		uint64_t key = mix_text(SCROLL_KEY_SEED,
					describe_holder_identity(text, sizeof(text), holder));
		*APPEND(items->all, items->count) = (struct item){
			key,
			holder->bytes,
			false,
			{text_bytes(holder->bytes), text_count(holder->blocks),
			 label_growth(holder->growth_bytes_per_second, text_bytes)},
			.text = pool_text(&items->pool,
					  describe_holder(text, sizeof(text), holder)),
			.is_lost = holder->root == ROOT_NONE,
		};
	}
}

static void collect_failures(struct items *items, const struct process *process)
{
	EACH (failure, process->failures, process->failure_count) {
		const char *text =
			pool_format(&items->pool, "%s %s: %s", failure->call, failure->errno_name,
				    failure->cause ? failure->cause : "cause not known");
		*APPEND(items->all, items->count) =
			(struct item){mix_text(SCROLL_KEY_SEED, text), UNKNOWN,
				      .figures = {text_count(failure->count)}, .text = text};
	}
}

/* clang-format off */
static const struct table tables[TAB_COUNT] = {
	[TAB_SITES] = {"Sites", {"LIVE", "BLOCKS", "GROW/s"}, "ALLOCATED BY", "sites",
		"No allocation has been seen since memwatch came", collect_sites},
	[TAB_SIZES] = {"Sizes", {"BYTES", "BLOCKS", "BLOCKS/s"}, "BLOCK SIZE", "heap.sizes",
		"No blocks have been counted", collect_sizes},
	[TAB_TYPES] = {"Types", {"BYTES", "BLOCKS", "BLOCKS/s"}, "TYPE", "heap.types",
		"No object of a known class has been found", collect_types},
	[TAB_MAPPINGS] = {"Mappings", {"MAPPED", "RESIDENT", "GROW/s"}, "MAPPED BY", "syscalls",
		"No mapping has been seen since memwatch came", collect_mappings},
	[TAB_FAILURES] = {"Failures", {"CALLS"}, "FAILED CALL AND CAUSE", "syscalls",
		"No mapping call has failed", collect_failures},
	[TAB_DETAILS] = {.name = "Details"},
	[TAB_HOLDERS] = {"Holders", {"BYTES", "BLOCKS", "GROW/s"}, "HELD BY", "holders",
		"Press w to find who holds the heap", collect_holders},
};
/* clang-format on */

static struct items collect(const struct table *table, const struct process *process)
{
	struct items items = {0};
	if (process && table->collect)
		table->collect(&items, process);
	return items;
}

static void free_items(struct items *items)
{
	pool_free(&items->pool);
	free(items->all);
}

static uint64_t item_key(const void *items, int index)
{
	return ((const struct items *)items)->all[index].key;
}

enum tab tabs_first(const struct process *process)
{
	bool has_suspect = process->site_count && process->sites->suspect;
	if (has_suspect)
		return process->sites->kind == SITE_MAPPING ? TAB_MAPPINGS : TAB_SITES;
	return process->finding_count && process->holder_count ? TAB_HOLDERS : TAB_SITES;
}

static void draw_names(const struct view *view, const struct process *process, struct pen pen)
{
	for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
		struct items items = collect(&tables[tab], process);
		struct pen name = pen;
		name.forced = tab == view->tab ? STYLE_SELECTED : STYLE_PLAIN;
		paint_format(&name, STYLE_STRONG, " %d", tab + 1);
		paint_format(&name,
			     tab == TAB_FAILURES && items.count	 ? STYLE_ALARM
			     : items.count || tab == TAB_DETAILS ? STYLE_LABEL
								 : STYLE_FAINT,
			     " %s ", tables[tab].name);
		pen.x = name.x + 1;
		free_items(&items);
	}
}

static void draw_figure(struct pen *pen, const char *text, bool estimated)
{
	struct pen cell = paint_cell(pen, FIGURE_WIDTH);
	bool is_nothing = strcmp(text, "-") == 0 || strcmp(text, "0") == 0;
	paint_right(&cell, is_nothing ? STYLE_FAINT : STYLE_PLAIN, text);
	if (estimated && strpbrk(text, "0123456789"))
		paint_right(&cell, STYLE_FAINT, "~");
}

static struct short_text change_text(const struct item *item, const struct items *before)
{
	EACH (old, before->all, before->count)
		if (old->key == item->key)
			return old->bytes == UNKNOWN || item->bytes == UNKNOWN
				       ? text_bytes(UNKNOWN)
				       : paint_compact(text_bytes(item->bytes - old->bytes), true);
	return (struct short_text){"new"};
}

/* `before` is null if there is no baseline. */
static void draw_item(struct pen pen, const struct table *table, const struct item *item,
		      const struct items *before)
{
	bool suspect = item->site && item->site->suspect;
	paint_text(&pen, STYLE_ALARM, suspect ? "!" : item->is_lost ? "X" : " ");
	for (int i = 0; i < MAX_FIGURES && table->titles[i]; i++)
		draw_figure(&pen, paint_compact(item->figures[i], false).text,
			    item->estimated && i != RATE_FIGURE);
	if (before)
		draw_figure(&pen, change_text(item, before).text, item->estimated);
	pen.x++;
	const struct frame *frame = item->site ? headline_frame(item->site) : NULL;
	if (frame)
		label_draw_frame(pen, suspect ? STYLE_ALARM : STYLE_PLAIN, frame);
	else
		paint_text(&pen, STYLE_PLAIN, item->text);
}

static void draw_titles(struct pen pen, const struct table *table, bool with_change)
{
	paint_highlight(&pen, STYLE_HEADING);
	pen.x++;
	for (int i = 0; i < MAX_FIGURES && table->titles[i]; i++)
		draw_figure(&pen, table->titles[i], false);
	if (with_change)
		draw_figure(&pen, "CHANGE", false);
	pen.x++;
	paint_text(&pen, STYLE_PLAIN, table->text_title);
}

static void draw_empty(const struct table *table, const struct process *process, struct area area)
{
	const char *reason = snapshot_reason(process, table->field);
	if (!reason && table == &tables[TAB_SITES] && process->tracing.mode == TRACING_OFF)
		reason = process->tracing.reason;
	char text[1024];
	snprintf(text, sizeof(text), "%s%s.", reason ? "Not known: " : "",
		 reason ? reason : table->when_empty);
	paint_wrapped(area, 0, STYLE_FAINT, text);
}

/* Takes room for the selected item's stack, or for its whole text, from `area`. */
static struct area take_preview(struct area *area, const struct items *items)
{
	if (!items->count || area->height < MIN_HEIGHT_FOR_STACK)
		return (struct area){0};
	if (!items->all->site)
		return paint_take_bottom(area, 2);
	struct area preview = *area;
	*area = area->width >= WIDE_SCREEN
			? paint_take_left(&preview, area->width / 2)
			: paint_take_top(&preview, 1 + MIN(items->count, (area->height - 2) / 2));
	return preview;
}

static void draw_table(struct view *view, const struct process *process, const struct items *items,
		       struct area area)
{
	const struct table *table = &tables[view->tab];
	struct items before = collect(table, history_base(&view->history, process));
	bool with_change = view->history.baseline && view->tab != TAB_FAILURES;
	struct area preview = take_preview(&area, items);
	draw_titles(paint_pen(paint_take_top(&area, 1), 0), table, with_change);

	struct scroll *scroll = &view->tabs[view->tab];
	scroll_fit_list(scroll, items->count, area.height, item_key, items);
	for (int index = scroll->top; index < MIN(items->count, scroll->top + area.height);
	     index++) {
		struct pen pen = paint_pen(area, index - scroll->top);
		if (index == scroll->cursor)
			paint_highlight(&pen, STYLE_SELECTED);
		draw_item(pen, table, &items->all[index], with_change ? &before : NULL);
	}
	free_items(&before);

	const struct item *selected = items->count ? &items->all[scroll->cursor] : NULL;
	if (!selected)
		draw_empty(table, process, area);
	else if (selected->site)
		stack_draw_preview(selected->site, preview);
	else if (paint_width(selected->text) > area.width / 2)
		paint_wrapped(preview, 0, STYLE_LABEL, selected->text);
}

static void draw_whole_stack(struct view *view, const struct items *items, struct area area)
{
	struct scroll *table = &view->tabs[view->tab];
	if (table->moved)
		scroll_fit_list(table, items->count, table->height, item_key, items);
	EACH (item, items->all, items->count)
		if (item->key == table->key && item->site) {
			struct area unseen = {.width = area.width};
			scroll_fit_text(&view->stack, stack_draw(item->site, unseen, 0),
					area.height);
			stack_draw(item->site, area, -view->stack.top);
			return;
		}
	paint_wrapped(area, 1, STYLE_PLAIN, "This site is no longer among the top sites.");
}

void tabs_draw(struct view *view, const struct process *process, struct area area)
{
	struct items items = collect(&tables[view->tab], process);
	if (view->page == PAGE_STACK) {
		draw_whole_stack(view, &items, area);
	} else {
		draw_names(view, process, paint_pen(paint_take_top(&area, 1), 0));
		if (view->tab == TAB_DETAILS) {
			struct scroll *scroll = &view->tabs[TAB_DETAILS];
			struct area unseen = {.width = area.width};
			scroll_fit_text(scroll, details_draw(process, unseen, 0), area.height);
			details_draw(process, area, -scroll->top);
		} else {
			draw_table(view, process, &items, area);
		}
	}
	free_items(&items);
}
