#include "output/screen/definitions.h"

#include <stdarg.h>
#include <stdio.h>

void definitions_heading(struct definitions *list, const char *title)
{
	list->line += list->started;
	list->started = true;
	struct pen pen = paint_pen(list->area, list->line++);
	paint_text(&pen, STYLE_STRONG, title);
}

void definitions_add(struct definitions *list, const char *label, const char *format, ...)
{
	char text[4096];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	struct area rest = list->area;
	paint_take_left(&rest, list->label_width);
	struct pen pen = paint_pen(list->area, list->line);
	paint_format(&pen, STYLE_LABEL, " %s", label);
	list->line += paint_width(label) > list->label_width;
	list->line += paint_wrapped(rest, list->line, STYLE_PLAIN, text);
}
