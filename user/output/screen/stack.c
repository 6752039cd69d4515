/* A site's stack, innermost frame first. */
#include <inttypes.h>
#include <stdio.h>

#include "output/screen/label.h"
#include "output/screen/pages.h"
#include "snapshot/headline.h"

#define NUMBER_WIDTH 4
#define CUT_STACK "(the stack is cut here)"
#define NO_STACK "The sum of the sites that --top leaves out, and of those whose stack was lost."

static bool is_inlined(const struct site *site, const struct frame *frame)
{
	const struct frame *caller = frame + 1;
	/* Recursion repeats an offset too, but with the same line. */
	return caller < site->frames + site->frame_count && caller->offset == frame->offset &&
	       caller->line != frame->line;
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

void stack_draw_preview(const struct site *site, struct area area)
{
	int count = (int)site->frame_count, room = area.height - 1 - site->truncated;
	paint_rule(paint_pen(paint_take_top(&area, 1), 0),
		   count > room ? "part of its stack; Enter shows all" : "its stack");
	if (!site->frame_count) {
		paint_wrapped(area, 0, STYLE_FAINT, NO_STACK);
		return;
	}

	int first = MIN((int)(headline_frame(site) - site->frames), MAX(count - room, 0));
	int shown = MIN(count - first, area.height);
	for (int line = 0; line < shown; line++) {
		const struct frame *frame = &site->frames[first + line];
		struct pen pen = paint_pen(area, line);
		draw_number(&pen, site, frame);
		label_draw_frame(pen, frame_style(site, frame), frame);
	}
	struct pen pen = paint_pen(area, shown);
	paint_format(&pen, STYLE_WARNING, "%*s%s", NUMBER_WIDTH, "",
		     site->truncated ? CUT_STACK : "");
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
		if (frame->language)
			snprintf(place, sizeof(place), "  %s[%s]", source, frame->language);
		else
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
