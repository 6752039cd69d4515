/* A definition list: paragraphs with a label beside each, of which `area` shows a part. */
#pragma once

#include "output/screen/paint.h"

struct definitions {
	struct area area;
	int line; /* the next to write; negative above the area */
	int label_width;
	bool started;
};

void definitions_heading(struct definitions *list, const char *title);
PRINTF_LIKE(3)
void definitions_add(struct definitions *list, const char *label, const char *format, ...);
