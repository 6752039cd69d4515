/* The first and last lines of every page. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "output/screen/pages.h"

#define MAX_NOTICE_LINES 3

struct hint {
	const char *key, *action;
};

static const struct hint *const hints[] = {
	[PAGE_LIST] = (const struct hint[]){{"Enter", "open"},
					    {"/", "filter"},
					    {"<>", "sort"},
					    {"n t c", "group"},
					    {"b", "baseline"},
					    {"s", "save"},
					    {"p", "pause"},
					    {"Space", "fold"},
					    {0}},
	[PAGE_PROCESS] = (const struct hint[]){{"Esc", "list"},
					       {"Tab", "next table"},
					       {"Enter", "stack"},
					       {"b", "baseline"},
					       {"s", "save"},
					       {"p", "pause"},
					       {0}},
	[PAGE_STACK] =
		(const struct hint[]){
			{"Esc", "back"}, {"j k", "scroll"}, {"s", "save"}, {"p", "pause"}, {0}},
	[PAGE_HELP] = (const struct hint[]){{"Esc", "back"}, {"j k", "scroll"}, {0}},
};

static struct short_text time_of_day(int64_t unix_ms)
{
	struct short_text out = {"-"};
	struct tm local;
	if (unix_ms >= 0 && localtime_r(&(time_t){unix_ms / 1000}, &local))
		strftime(out.text, sizeof(out.text), "%T", &local);
	return out;
}

static void draw_losses(struct pen *pen, const struct observer_info *observer)
{
	const struct {
		int64_t count;
		const char *what;
	} losses[] = {{observer->lost.blocks, "blocks"},
		      {observer->lost.stacks, "stacks"},
		      {observer->lost.events, "events"},
		      {observer->lost.processes, "processes"}};
	char text[256] = "";
	EACH (loss, losses, COUNT_OF(losses))
		if (loss->count > 0)
			snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s %s %s",
				 *text ? "," : "  lost",
				 paint_compact(text_count(loss->count), false).text, loss->what);
	if (*text)
		paint_right(pen, STYLE_ALARM, text);
	else
		paint_right(pen, STYLE_FAINT, losses->count == UNKNOWN ? "  lost -" : "  lost 0");
}

static void draw_cost(struct pen *pen, const struct observer_info *observer)
{
	int64_t bytes = observer->resident_bytes;
	if (bytes != UNKNOWN && observer->map_bytes != UNKNOWN)
		bytes += observer->map_bytes;
	char percent[32] = "-", text[96];
	if (isfinite(observer->cpu_percent))
		snprintf(percent, sizeof(percent), "%.1f%%", observer->cpu_percent);
	snprintf(text, sizeof(text), "  own cost %s CPU, %s", percent, text_bytes(bytes).text);
	if (paint_width(text) <= pen->end - pen->x)
		paint_right(pen, STYLE_FAINT, text);
}

static void draw_badge(struct pen *pen, const char *text, const char *detail)
{
	paint_text(pen, STYLE_PLAIN, " ");
	paint_format(pen, STYLE_BADGE, " %s%s ", text, detail);
}

void bars_draw_header(const struct view *view, struct area *area)
{
	const struct snapshot *snapshot = view->history.latest;
	struct pen pen = paint_pen(paint_take_top(area, 1), 0);
	paint_text(&pen, STYLE_STRONG, "memwatch");
	if (!snapshot)
		return;
	paint_format(&pen, STYLE_PLAIN, " %s", time_of_day(snapshot->time_ms).text);
	if (view->paused)
		draw_badge(&pen, "PAUSED", "");
	if (view->finished)
		draw_badge(&pen, "ENDED", "");
	if (view->history.baseline)
		draw_badge(&pen, "SINCE ", time_of_day(view->history.baseline->time_ms).text);
	draw_losses(&pen, &snapshot->observer);
	draw_cost(&pen, &snapshot->observer);
	if (snapshot->host && pen.end - pen.x > 8)
		paint_format(&pen, STYLE_LABEL, " %s", snapshot->host);
}

static void draw_hint(struct pen *pen, struct hint hint)
{
	if ((int)(strlen(hint.key) + strlen(hint.action)) + 1 > pen->end - pen->x)
		return;
	paint_text(pen, STYLE_STRONG, hint.key);
	paint_format(pen, STYLE_LABEL, " %s", hint.action);
	pen->x += 2;
}

static void draw_hints(struct pen *pen, enum page page)
{
	static const char always[] = "? help  q quit";
	struct pen right = *pen;
	pen->end = right.x = MAX(pen->x, pen->end - (int)strlen(always));
	pen->end--;
	draw_hint(&right, (struct hint){"?", "help"});
	draw_hint(&right, (struct hint){"q", "quit"});
	for (const struct hint *hint = hints[page]; hint->key; hint++)
		draw_hint(pen, *hint);
}

/* The end of a long answer stays in sight, since that is where the user types. */
static void draw_prompt(struct pen *pen, const char *question, const char *answer, const char *help)
{
	paint_text(pen, STYLE_LABEL, question);
	while (*answer && paint_width(answer) >= pen->end - pen->x)
		answer += MAX(text_character(answer, &(uint32_t){0}), 1);
	paint_text(pen, STYLE_STRONG, answer);
	paint_text(pen, STYLE_SELECTED, " ");
	if (paint_width(help) < pen->end - pen->x)
		paint_right(pen, STYLE_FAINT, help);
}

void bars_draw_footer(const struct view *view, struct area *area)
{
	struct pen pen = paint_pen(paint_take_bottom(area, 1), 0);
	if (view->prompt == PROMPT_FILTER)
		draw_prompt(&pen, "Filter: ", view->arrangement.filter,
			    "name, PID, path or cgroup; Enter keeps, Esc clears");
	else if (view->prompt == PROMPT_SAVE)
		draw_prompt(&pen, "Save as: ", view->save_path,
			    ".json .html .pb.gz .folded massif.out");
	else
		draw_hints(&pen, view->page);

	if (*view->notice) {
		struct area unseen = {.width = area->width};
		int lines = paint_wrapped(unseen, 0, view->notice_style, view->notice);
		paint_wrapped(paint_take_bottom(area, MIN(lines, MAX_NOTICE_LINES)), 0,
			      view->notice_style, view->notice);
	}
}
