/* Text on the screen. All of it passes through here, where it is escaped, measured and clipped. */
#pragma once

#include "base/text.h"

enum style {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_LABEL,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_BADGE,
	STYLE_ALARM,
	STYLE_WARNING,
	STYLE_GOOD,
	STYLE_BLUE,
	STYLE_MAGENTA,
};

struct area {
	int top, left, height, width;
};

/* Writes along one line, and never at or past `end`. */
struct pen {
	int y, x, end;
	enum style forced; /* unless plain, replaces the style of all that is written */
};

/* Call it once ncurses has started. */
void paint_start(void);
bool paint_has_colour(void);
/* The first if the locale is UTF-8, and otherwise the second. */
const char *paint_glyph(const char *unicode, const char *ascii);
/* A bar of 0 to 8 eighths of a cell. */
const char *paint_level(int eighths);
/* The columns that `text` takes. */
int paint_width(const char *text);
/* "1.50 MiB/s" as "1.50M/s", with a plus sign if `is_change` and it is positive. */
struct short_text paint_compact(struct short_text figure, bool is_change);

/* Removes up to `height` lines from the top of `area`, and returns them. */
struct area paint_take_top(struct area *area, int height);
struct area paint_take_bottom(struct area *area, int height);
/* Leaves a gap between the two. */
struct area paint_take_left(struct area *area, int width);
/* A line outside the area gives a pen that writes nothing. */
struct pen paint_pen(struct area area, int line);
/* Fills the line with `style`, and forces it on what the pen writes. */
void paint_highlight(struct pen *pen, enum style style);

void paint_text(struct pen *pen, enum style style, const char *text);
PRINTF_LIKE(3) void paint_format(struct pen *pen, enum style style, const char *format, ...);
/* A pen for the next `width` columns; `pen` moves past them and one space. */
struct pen paint_cell(struct pen *pen, int width);
/* Writes at the pen's right end, which then moves left. */
void paint_right(struct pen *pen, enum style style, const char *text);
/* A line across the pen's width, which starts with `title`. */
void paint_rule(struct pen pen, const char *title);
/* Wraps `text` over lines from `line` on, which may lie outside the area. Returns their number. */
int paint_wrapped(struct area area, int line, enum style style, const char *text);
