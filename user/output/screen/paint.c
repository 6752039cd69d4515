#define NCURSES_WIDECHAR 1
#include "output/screen/paint.h"
#include "base/text.h"

#include <curses.h>
#include <langinfo.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define MAX_TEXT 4096
#define COLUMN_GAP 3

/* A style's number is its colour pair. -1 is the terminal's own colour. */
static const struct look {
	short foreground, background;
	attr_t with_colour, without_colour;
} looks[] = {
	[STYLE_PLAIN] = {-1, -1, A_NORMAL, A_NORMAL},
	[STYLE_FAINT] = {-1, -1, A_DIM, A_DIM},
	[STYLE_STRONG] = {-1, -1, A_BOLD, A_BOLD},
	[STYLE_LABEL] = {COLOR_CYAN, -1, A_NORMAL, A_NORMAL},
	[STYLE_HEADING] = {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE},
	[STYLE_SELECTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
	[STYLE_BADGE] = {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_REVERSE},
	[STYLE_ALARM] = {COLOR_RED, -1, A_BOLD, A_BOLD},
	[STYLE_WARNING] = {COLOR_YELLOW, -1, A_NORMAL, A_NORMAL},
	[STYLE_GOOD] = {COLOR_GREEN, -1, A_NORMAL, A_NORMAL},
	[STYLE_BLUE] = {COLOR_BLUE, -1, A_NORMAL, A_NORMAL},
	[STYLE_MAGENTA] = {COLOR_MAGENTA, -1, A_NORMAL, A_NORMAL},
};

static bool has_colour, has_unicode;

struct wide_text {
	wchar_t characters[MAX_TEXT];
	int count, width;
};

void paint_start(void)
{
	const char *no_colour = getenv("NO_COLOR");
	has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	has_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		     use_default_colors() == OK;
	for (short style = 1; has_colour && style < (short)COUNT_OF(looks); style++)
		init_pair(style, looks[style].foreground, looks[style].background);
}

bool paint_has_colour(void)
{
	return has_colour;
}

const char *paint_glyph(const char *unicode, const char *ascii)
{
	return has_unicode ? unicode : ascii;
}

const char *paint_level(int eighths)
{
	static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	static const char *const marks[] = {" ", "_", ".", ",", "-", "=", "+", "*", "#"};
	eighths = MIN(MAX(eighths, 0), 8);
	return paint_glyph(blocks[eighths], marks[eighths]);
}

/* What the locale cannot show is escaped, as is a combining character with nothing before it. */
static void widen(struct wide_text *wide, const char *text)
{
	char printable[MAX_TEXT];
	wide->count = wide->width = 0;
	text = text_printable(printable, sizeof(printable), text ? text : "-");
	while (*text && wide->count + 5 < MAX_TEXT) {
		uint32_t code;
		size_t length = text_character(text, &code);
		int width = length && (has_unicode || code < 0x80) ? wcwidth((wchar_t)code) : -1;
		if (width > 0 || (width == 0 && wide->count)) {
			wide->characters[wide->count++] = (wchar_t)code;
			text += length;
		} else {
			width = swprintf(wide->characters + wide->count, 5, L"\\x%02x",
					 (uint8_t)*text++);
			wide->count += width;
		}
		wide->width += width;
	}
}

int paint_width(const char *text)
{
	struct wide_text wide;
	widen(&wide, text);
	return wide.width;
}

struct short_text paint_compact(struct short_text figure, bool is_change)
{
	if (strcmp(figure.text, "0 B") == 0)
		return (struct short_text){"0"};
	struct short_text out = {0};
	size_t used = 0;
	if (is_change && strtod(figure.text, NULL) > 0 && figure.text[0] != '+')
		out.text[used++] = '+';
	for (const char *at = figure.text; *at && used + 1 < sizeof(out.text); at++) {
		if (text_starts_with(at, "iB"))
			at++;
		else if (*at != ' ')
			out.text[used++] = *at;
	}
	return out;
}

struct area paint_take_top(struct area *area, int height)
{
	struct area taken = *area;
	taken.height = MAX(MIN(height, area->height), 0);
	area->top += taken.height;
	area->height -= taken.height;
	return taken;
}

struct area paint_take_bottom(struct area *area, int height)
{
	struct area rest = *area;
	*area = paint_take_top(&rest, area->height - height);
	return rest;
}

struct area paint_take_left(struct area *area, int width)
{
	struct area taken = *area;
	taken.width = MIN(width, area->width);
	area->left += taken.width + COLUMN_GAP;
	area->width = MAX(area->width - taken.width - COLUMN_GAP, 0);
	return taken;
}

struct pen paint_pen(struct area area, int line)
{
	bool inside = line >= 0 && line < area.height;
	return (struct pen){
		.y = area.top + line, .x = area.left, .end = area.left + (inside ? area.width : 0)};
}

static void use_style(enum style style)
{
	attr_set(has_colour ? looks[style].with_colour : looks[style].without_colour,
		 has_colour ? style : 0, NULL);
}

void paint_highlight(struct pen *pen, enum style style)
{
	use_style(style);
	for (int x = pen->x; x < pen->end; x++)
		mvaddch(pen->y, x, ' ');
	pen->forced = style;
}

/* How many of `count` characters fit in `room` columns. */
static int fitting(const wchar_t *characters, int count, int room)
{
	int taken = 0;
	while (taken < count && (room -= wcwidth(characters[taken])) >= 0)
		taken++;
	return taken;
}

static void put(struct pen *pen, enum style style, const wchar_t *characters, int count)
{
	int room = pen->end - pen->x;
	if (room <= 0 || !count)
		return;
	bool cut = fitting(characters, count, room) < count;
	if (cut)
		count = fitting(characters, count, room - 1);
	use_style(pen->forced ? pen->forced : style);
	move(pen->y, pen->x);
	if (count)
		addnwstr(characters, count);
	if (cut)
		addwstr(has_unicode ? L"…" : L"$");
	pen->x = cut ? pen->end : pen->x + wcswidth(characters, count);
}

void paint_text(struct pen *pen, enum style style, const char *text)
{
	if (pen->x >= pen->end)
		return;
	struct wide_text wide;
	widen(&wide, text);
	put(pen, style, wide.characters, wide.count);
}

void paint_format(struct pen *pen, enum style style, const char *format, ...)
{
	char text[MAX_TEXT];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	paint_text(pen, style, text);
}

struct pen paint_cell(struct pen *pen, int width)
{
	struct pen cell = *pen;
	cell.end = MIN(pen->x + width, pen->end);
	pen->x = cell.end + 1;
	return cell;
}

void paint_right(struct pen *pen, enum style style, const char *text)
{
	struct pen right = *pen;
	right.x = MAX(pen->x, pen->end - paint_width(text));
	pen->end = right.x;
	paint_text(&right, style, text);
}

void paint_rule(struct pen pen, const char *title)
{
	paint_format(&pen, STYLE_FAINT, "%s %s ", paint_glyph("──", "--"), title);
	while (pen.x < pen.end)
		paint_text(&pen, STYLE_FAINT, paint_glyph("─", "-"));
}

/* Breaks at a space, unless that leaves the line less than half full. */
static int line_length(const wchar_t *characters, int count, int width)
{
	int length = MAX(fitting(characters, count, width), 1);
	for (int end = length; length < count && end > length / 2; end--)
		if (characters[end] == L' ')
			return end;
	return length;
}

int paint_wrapped(struct area area, int line, enum style style, const char *text)
{
	struct wide_text wide;
	widen(&wide, text);
	int lines = 0;
	for (int at = 0; at < wide.count || !lines; lines++) {
		const wchar_t *rest = wide.characters + at;
		int length = wide.count ? line_length(rest, wide.count - at, area.width) : 0;
		struct pen pen = paint_pen(area, line + lines);
		/* The area's last line shows that more follows. */
		put(&pen, style, rest, line + lines == area.height - 1 ? wide.count - at : length);
		at += length;
		at += at < wide.count && wide.characters[at] == L' ';
	}
	return lines;
}
