/* The parts of the screen, each in the file that its prefix names. They read the view, and change
 * only its scroll positions and cached rows. */
#pragma once

#include "output/screen/view.h"

/* From this width on, parts stand side by side. */
#define WIDE_SCREEN 130

/* These take the lines that they need from `area`. */
void bars_draw_header(const struct view *view, struct area *area);
void bars_draw_notice(const struct view *view, struct area *area);
void cgroups_draw_host_bar(const struct view *view, struct area *area);

void bars_draw_footer(const struct view *view, struct pen pen);

void cgroups_draw(struct view *view, struct area area);
void list_draw(struct view *view, struct area area);
void help_draw(struct view *view, struct area area);
void process_page_draw(struct view *view, struct area area);

/* Return the number of lines that they need. */
int charts_draw_breakdown(const struct process *process, struct area area, bool as_grid);
int charts_draw_timeline(const struct process *process, struct area area);

enum tab tabs_first(const struct process *process);
void tabs_draw(struct view *view, const struct process *process, struct area area);

/* Texts start at `line`, which is negative when they are scrolled, and return where they end. */
int details_draw(const struct process *process, struct area area, int line);
int stack_draw(const struct site *site, struct area area, int line);
/* One line a frame, from the frames that say the most. */
void stack_draw_preview(const struct site *site, struct area area);
