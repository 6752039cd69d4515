/* Where the resident memory is, and how it came to be. */
#include <math.h>
#include <stdio.h>

#include "output/screen/pages.h"

#define LABEL_WIDTH 8
#define FIGURE_WIDTH 5
#define MAX_CHART_LINES 5
/* A chart spans at least this share of its highest value, so that noise stays flat. */
#define MIN_CHART_SPAN 0.02

#define PART(field) offsetof(struct resident_breakdown, field)
#define SERIES(field) offsetof(struct timeline_point, field)

/* Without colour, a part is told by its letter. */
static const struct part {
	const char *name, *letter;
	enum style style;
	size_t offset;
} parts[] = {
	{"heap in use", "#", STYLE_GOOD, PART(heap_in_use_bytes)},
	{"heap free", "-", STYLE_WARNING, PART(heap_free_bytes)},
	{"mappings", "m", STYLE_MAGENTA, PART(mappings_bytes)},
	{"stacks", "t", STYLE_ALARM, PART(stacks_bytes)},
	{"files", "f", STYLE_BLUE, PART(files_bytes)},
	{"shared", "s", STYLE_LABEL, PART(shared_bytes)},
	{"other", ".", STYLE_FAINT, PART(other_bytes)},
};

static const struct series {
	const char *name;
	enum style style;
	size_t offset;
} series[] = {
	{"resident", STYLE_LABEL, SERIES(resident_bytes)},
	{"heap", STYLE_GOOD, SERIES(heap_bytes)},
	{"mapped", STYLE_BLUE, SERIES(mapped_bytes)},
};

static int64_t field_at(const void *record, size_t offset)
{
	return *(const int64_t *)((const char *)record + offset);
}

static const char *part_glyph(const struct part *part, const char *block)
{
	return paint_has_colour() ? paint_glyph(block, part->letter) : part->letter;
}

static void draw_sizes(const struct footprint *footprint, struct pen pen)
{
	paint_text(&pen, STYLE_LABEL, "resident ");
	paint_text(&pen, STYLE_STRONG, text_bytes(footprint->resident_bytes).text);
	if (fabs(footprint->growth_bytes_per_second) >= 1)
		paint_format(&pen, STYLE_WARNING, " %s",
			     text_rate(footprint->growth_bytes_per_second).text);
	paint_text(&pen, STYLE_LABEL, "  peak ");
	paint_text(&pen, STYLE_PLAIN, text_bytes(footprint->peak_resident_bytes).text);
	paint_text(&pen, STYLE_LABEL, "  swap ");
	paint_text(&pen, STYLE_PLAIN, text_bytes(footprint->swap_bytes).text);
}

/* Beside the timeline there are lines to spare, for a grid with each part's share. */
static int legend_text(char *out, size_t size, const struct process *process,
		       const struct part *part, double total, bool as_grid)
{
	int64_t bytes = field_at(&process->breakdown, part->offset);
	bool estimated = process->heap.estimated && bytes != UNKNOWN &&
			 part->offset <= PART(heap_free_bytes);
	char figure[40], share[16] = "";
	snprintf(figure, sizeof(figure), "%s%s", estimated ? "~" : "",
		 paint_compact(text_bytes(bytes), false).text);
	if (bytes != UNKNOWN)
		snprintf(share, sizeof(share), "%.0f%%", 100 * (double)bytes / total);
	return as_grid ? snprintf(out, size, " %-11s %6s %4s   ", part->name, figure, share)
		       : snprintf(out, size, " %s %s", part->name, figure);
}

/* Returns the number of lines. */
static int draw_legend(const struct process *process, struct area area, double total, bool as_grid)
{
	struct pen pen = paint_pen(area, 0);
	int line = 0, used = 0;
	EACH (part, parts, COUNT_OF(parts)) {
		int64_t bytes = field_at(&process->breakdown, part->offset);
		if (!bytes)
			continue;
		char text[64];
		int width = 1 + legend_text(text, sizeof(text), process, part, total, as_grid);
		if (used && used + width > area.width) {
			pen = paint_pen(area, ++line);
			used = 0;
		}
		paint_text(&pen, part->style, part_glyph(part, "■"));
		paint_text(&pen, bytes == UNKNOWN ? STYLE_FAINT : STYLE_PLAIN, text);
		pen.x += 2;
		used += width + 2;
	}
	return line + 1;
}

int charts_draw_breakdown(const struct process *process, struct area area, bool as_grid)
{
	draw_sizes(&process->footprint, paint_pen(area, 0));
	double total = 0, sum = 0;
	EACH (part, parts, COUNT_OF(parts))
		total += (double)MAX(field_at(&process->breakdown, part->offset), 0);
	struct pen pen = paint_pen(area, 1);
	if (!total) {
		const char *reason = snapshot_reason(process, "resident_breakdown");
		paint_format(&pen, STYLE_FAINT, "No breakdown: %s",
			     reason ? reason : "not read yet");
		return 2;
	}
	int cells = 0;
	EACH (part, parts, COUNT_OF(parts)) {
		sum += (double)MAX(field_at(&process->breakdown, part->offset), 0);
		for (; cells < lround(sum / total * area.width); cells++)
			paint_text(&pen, part->style, part_glyph(part, "▇"));
	}
	paint_take_top(&area, 2);
	return 2 + draw_legend(process, area, total, as_grid);
}

/* The highest value in the time that cell `x` covers, or else the last before it. `*next` is the
 * first point that no cell has used. */
static int64_t value_in_cell(const struct process *process, size_t offset, int x, int width,
			     size_t *next)
{
	const struct timeline_point *points = process->timeline;
	int64_t span_ms = points[process->timeline_count - 1].time_ms - points->time_ms;
	int64_t end_ms = points->time_ms + span_ms * (x + 1) / width;
	size_t first = *next;
	int64_t value = UNKNOWN;
	for (; *next < process->timeline_count && points[*next].time_ms <= end_ms; ++*next)
		value = MAX(value, field_at(&points[*next], offset));
	return *next == first && first ? field_at(&points[first - 1], offset) : value;
}

static void draw_series(const struct process *process, const struct series *one, struct area area)
{
	int64_t lowest = INT64_MAX, highest = UNKNOWN;
	EACH (point, process->timeline, process->timeline_count) {
		int64_t value = field_at(point, one->offset);
		lowest = value == UNKNOWN ? lowest : MIN(lowest, value);
		highest = MAX(highest, value);
	}
	struct pen pen = paint_pen(area, area.height - 1);
	struct pen cell = paint_cell(&pen, LABEL_WIDTH);
	paint_text(&cell, STYLE_LABEL, one->name);
	cell = paint_cell(&pen, FIGURE_WIDTH);
	paint_right(&cell, STYLE_FAINT,
		    paint_compact(text_bytes(highest == UNKNOWN ? UNKNOWN : lowest), false).text);
	if (highest == UNKNOWN)
		return;
	struct pen top = paint_pen(area, 0);
	paint_right(&top, STYLE_PLAIN, paint_compact(text_bytes(highest), false).text);

	int width = area.width - LABEL_WIDTH - 2 * FIGURE_WIDTH - 3;
	double span = MAX(MAX((double)(highest - lowest), MIN_CHART_SPAN * (double)highest), 1);
	size_t next = 0;
	for (int x = 0; x < width; x++) {
		int64_t value = value_in_cell(process, one->offset, x, width, &next);
		if (value == UNKNOWN)
			continue;
		/* The top eighth stays empty, to part a chart from the one above. */
		int eighths =
			1 + (int)lround((double)(value - lowest) / span * (8 * area.height - 2));
		for (int line = area.height - 1; eighths > 0; line--, eighths -= 8) {
			cell = paint_pen(area, line);
			cell.x = pen.x + x;
			paint_text(&cell, one->style, paint_level(eighths));
		}
	}
}

static void draw_time_axis(const struct process *process, struct pen pen)
{
	const struct timeline_point *last = &process->timeline[process->timeline_count - 1];
	pen.x += LABEL_WIDTH + FIGURE_WIDTH + 2;
	pen.end -= FIGURE_WIDTH + 1;
	paint_right(&pen, STYLE_FAINT, process->state == PROCESS_RUNNING ? "now" : "its end");
	paint_format(
		&pen, STYLE_FAINT, "%s earlier",
		text_duration((double)(last->time_ms - process->timeline->time_ms) / 1000).text);
}

/* With few lines the last series are left out; spare ones go to the first. */
int charts_draw_timeline(const struct process *process, struct area area)
{
	if (area.height < 2)
		return 0;
	int count = MIN((int)COUNT_OF(series), area.height - 1);
	int first_lines = MIN(area.height - count, MAX_CHART_LINES);
	if (!process->timeline_count) {
		paint_wrapped(area, 0, STYLE_FAINT, "No timeline yet.");
		return first_lines + count;
	}
	EACH (one, series, count)
		draw_series(process, one, paint_take_top(&area, one == series ? first_lines : 1));
	draw_time_axis(process, paint_pen(area, 0));
	return first_lines + count;
}
