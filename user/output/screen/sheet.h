/* A text of labelled paragraphs, of which `area` shows a part. */
#pragma once

#include "output/screen/paint.h"

struct sheet {
	struct area area;
	int line; /* the next to write; negative above the area */
	int label_width;
	bool started;
};

void sheet_heading(struct sheet *sheet, const char *title);
PRINTF_LIKE(3) void sheet_entry(struct sheet *sheet, const char *label, const char *format, ...);
