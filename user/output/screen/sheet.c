#include "output/screen/sheet.h"

#include <stdarg.h>
#include <stdio.h>

void sheet_heading(struct sheet *sheet, const char *title)
{
	sheet->line += sheet->started;
	sheet->started = true;
	struct pen pen = paint_pen(sheet->area, sheet->line++);
	paint_text(&pen, STYLE_STRONG, title);
}

void sheet_entry(struct sheet *sheet, const char *label, const char *format, ...)
{
	char text[4096];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	struct area rest = sheet->area;
	paint_take_left(&rest, sheet->label_width);
	struct pen pen = paint_pen(sheet->area, sheet->line);
	paint_format(&pen, STYLE_LABEL, " %s", label);
	sheet->line += paint_width(label) > sheet->label_width;
	sheet->line += paint_wrapped(rest, sheet->line, STYLE_PLAIN, text);
}
