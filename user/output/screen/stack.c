/* A site's stack, innermost frame first. */
#include <inttypes.h>
#include <stdio.h>

#include "output/screen/pages.h"
#include "snapshot/headline.h"

#define NUMBER_WIDTH 4
#define CUT_STACK "(the stack is cut here)"
#define NO_STACK "The sum of the sites that --top leaves out, and of those whose stack was lost."

static bool is_inlined(const struct site *site, const struct frame *frame)
{
	return frame + 1 < site->frames + site->frame_count && frame[1].offset == frame->offset &&
	       frame->function && frame[1].function && frame->line != frame[1].line;
}

static enum style frame_style(const struct site *site, const struct frame *frame)
{
	const struct frame *headline = headline_frame(site);
	if (frame == headline)
		return site->suspect ? STYLE_ALARM : STYLE_STRONG;
	return frame < headline ? STYLE_FAINT : STYLE_PLAIN;
}

static void draw_number(struct pen *pen, const struct site *site, const struct frame *frame)
{
	paint_format(pen, STYLE_FAINT, "%*td ", NUMBER_WIDTH - 1, frame - site->frames);
}

/* A long name gives way to the file and line. */
static void draw_short_frame(struct pen pen, const struct site *site, const struct frame *frame)
{
	char name[1024], place[256] = "";
	if (frame->file && frame->line)
		snprintf(place, sizeof(place), "  %s:%d", text_base_name(frame->file), frame->line);
	else if (frame->function && frame->module)
		snprintf(place, sizeof(place), "  %s", frame->module);
	draw_number(&pen, site, frame);
	struct pen left = pen;
	left.end -= MIN(paint_width(place), (pen.end - pen.x) / 2);
	paint_text(&left, frame_style(site, frame), headline_frame_name(name, sizeof(name), frame));
	pen.x = left.x;
	paint_text(&pen, STYLE_LABEL, place);
}

void stack_draw_preview(const struct site *site, struct area area)
{
	if (!site->frame_count) {
		paint_wrapped(area, 0, STYLE_FAINT, NO_STACK);
		return;
	}
	int count = (int)site->frame_count, room = area.height - site->truncated;
	int first = MIN((int)(headline_frame(site) - site->frames), MAX(count - room, 0));
	int shown = count - first <= room ? count - first : area.height - 1;
	for (int line = 0; line < shown; line++)
		draw_short_frame(paint_pen(area, line), site, &site->frames[first + line]);
	struct pen pen = paint_pen(area, shown);
	pen.x += NUMBER_WIDTH;
	if (first + shown < count)
		paint_format(&pen, STYLE_FAINT, "%d more; Enter shows all", count - first - shown);
	else if (site->truncated)
		paint_text(&pen, STYLE_WARNING, CUT_STACK);
}

static int draw_summary(const struct site *site, struct area area, int line)
{
	char text[512];
	const char *about = site->estimated ? "about " : "";
	if (site->kind == SITE_HEAP)
		snprintf(text, sizeof(text), "%s%s live in %s blocks", about,
			 text_bytes(site->live_bytes).text, text_count(site->live_blocks).text);
	else
		snprintf(text, sizeof(text), "%s%s mapped, %s resident", about,
			 text_bytes(site->live_bytes).text, text_bytes(site->resident_bytes).text);
	struct pen pen = paint_pen(area, line);
	paint_text(&pen, STYLE_ALARM, site->suspect ? "Suspect: " : "");
	paint_format(&pen, STYLE_STRONG, "%s, growth %s", text,
		     text_rate(site->growth_bytes_per_second).text);
	pen = paint_pen(area, line + 1);
	paint_format(&pen, STYLE_FAINT, "%s calls were seen, asking for %s",
		     text_count(site->samples).text, text_bytes(site->sampled_bytes).text);
	return line + 3;
}

int stack_draw(const struct site *site, struct area area, int line)
{
	line = draw_summary(site, area, line);
	struct area text = {area.top, area.left + NUMBER_WIDTH, area.height,
			    area.width - NUMBER_WIDTH};
	EACH (frame, site->frames, site->frame_count) {
		char name[4096], source[4096] = "", place[4400];
		struct pen pen = paint_pen(area, line);
		draw_number(&pen, site, frame);
		line += paint_wrapped(text, line, frame_style(site, frame),
				      headline_frame_name(name, sizeof(name), frame));
		if (!frame->function)
			continue;
		if (frame->file && frame->line)
			snprintf(source, sizeof(source), "%s:%d  ", frame->file, frame->line);
		snprintf(place, sizeof(place), "  %s%s+0x%" PRIx64 "%s", source,
			 frame->module ? frame->module : "[unknown]", frame->offset,
			 is_inlined(site, frame) ? "  inlined" : "");
		line += paint_wrapped(text, line, STYLE_LABEL, place);
	}
	if (!site->frame_count || site->truncated)
		line += paint_wrapped(text, line, STYLE_WARNING,
				      site->frame_count ? CUT_STACK : NO_STACK);
	return line;
}
