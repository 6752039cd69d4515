/* The help page, made from the tables of keys, columns and marks. */
#include "output/screen/keys.h"
#include "output/screen/label.h"
#include "output/screen/pages.h"
#include "output/screen/sheet.h"

static void draw_keys(struct sheet *sheet)
{
	sheet->label_width = 19;
	sheet_heading(sheet, "Keys");
	for (const struct binding *binding = keys_bindings; binding->act; binding++)
		if (binding->help)
			sheet_entry(sheet, binding->names, "%s", binding->help);
}

static void draw_legend(struct sheet *sheet)
{
	sheet->label_width = 9;
	sheet_heading(sheet, "Columns");
	EACH (column, columns, COLUMN_COUNT)
		sheet_entry(sheet, column->title, "%s", column->help);
	sheet_heading(sheet, "Marks");
	for (const struct mark *mark = label_marks; mark->sign; mark++)
		sheet_entry(sheet, mark->sign, "%s", mark->meaning);
	sheet_entry(sheet, "K", "killed for lack of memory");
	sheet_entry(sheet, "-", "not known; the process's Details say why");
	sheet_entry(sheet, "~", "an estimate");
	sheet_entry(sheet, "*", "a sum that lacks the processes whose figure is not known");
}

static int draw_text(struct area area, int line)
{
	struct sheet sheet = {.area = area, .line = line};
	if (area.width < WIDE_SCREEN) {
		draw_keys(&sheet);
		draw_legend(&sheet);
		return sheet.line;
	}
	struct sheet left = {.area = paint_take_left(&sheet.area, area.width / 2), .line = line};
	draw_keys(&left);
	draw_legend(&sheet);
	return MAX(left.line, sheet.line);
}

void help_draw(struct view *view, struct area area)
{
	scroll_fit_text(&view->help, draw_text((struct area){.width = area.width}, 0), area.height);
	draw_text(area, -view->help.top);
}
