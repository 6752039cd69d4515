#include "output/screen/breakdown.h"

#include <math.h>
#include <stdio.h>

#include "output/totals.h"

/* About one cell of the bar. */
#define LARGE_SHARE 0.01

struct look {
	const char *name, *letter;
	enum style style;
};

/* There are fewer colours than parts: neighbours differ, and the legend has the bar's order. */
static const struct look cgroup_looks[CGROUP_PART_COUNT] = {
	[CGROUP_ANON] = {"anonymous", "#", STYLE_GOOD},
	[CGROUP_SHARED] = {"tmpfs", "t", STYLE_MAGENTA},
	[CGROUP_SOCKETS] = {"sockets", "n", STYLE_LABEL},
	[CGROUP_PAGE_TABLES] = {"page tables", "p", STYLE_STRONG},
	[CGROUP_KERNEL_STACKS] = {"kernel stacks", "k", STYLE_LABEL},
	[CGROUP_SLAB_UNRECLAIMABLE] = {"slab", "S", STYLE_ALARM},
	[CGROUP_KERNEL_OTHER] = {"other kernel", "K", STYLE_PLAIN},
	[CGROUP_SLAB_RECLAIMABLE] = {"slab cache", "s", STYLE_WARNING},
	[CGROUP_PAGE_CACHE] = {"page cache", "f", STYLE_BLUE},
	[CGROUP_SWAP] = {"swap", "w", STYLE_MAGENTA},
	[CGROUP_OTHER] = {"other", ".", STYLE_FAINT},
};

static const struct look host_looks[SYSTEM_PART_COUNT] = {
	[SYSTEM_ANON] = {"anonymous", "#", STYLE_GOOD},
	[SYSTEM_SHARED] = {"tmpfs", "t", STYLE_MAGENTA},
	[SYSTEM_HUGE_PAGE_POOLS] = {"huge pages", "H", STYLE_WARNING},
	[SYSTEM_SOCKETS] = {"sockets", "n", STYLE_LABEL},
	[SYSTEM_PAGE_TABLES] = {"page tables", "p", STYLE_STRONG},
	[SYSTEM_KERNEL_STACKS] = {"kernel stacks", "k", STYLE_LABEL},
	[SYSTEM_SLAB_UNRECLAIMABLE] = {"slab", "S", STYLE_ALARM},
	[SYSTEM_VMALLOC] = {"vmalloc", "v", STYLE_LABEL},
	[SYSTEM_COMPRESSED] = {"compressed", "z", STYLE_MAGENTA},
	[SYSTEM_OTHER] = {"unaccounted", "?", STYLE_PLAIN},
	[SYSTEM_SLAB_RECLAIMABLE] = {"slab cache", "s", STYLE_WARNING},
	[SYSTEM_PAGE_CACHE] = {"page cache", "f", STYLE_BLUE},
	[SYSTEM_FREE] = {"free", ".", STYLE_FAINT},
};

static void add(struct breakdown *breakdown, struct breakdown_part part)
{
	if (part.bytes)
		breakdown->parts[breakdown->count++] = part;
	breakdown->total_bytes += (double)MAX(part.bytes, 0);
}

struct breakdown breakdown_of_process(const struct process *process)
{
	const struct resident_breakdown *resident = &process->breakdown;
	bool estimated = totals_heap(process).estimated;
	const struct breakdown_part parts[] = {
		{"heap in use", "#", STYLE_GOOD, resident->heap_in_use_bytes, estimated, NAN},
		{"heap free", "-", STYLE_WARNING, resident->heap_free_bytes, estimated, NAN},
		{"mappings", "m", STYLE_MAGENTA, resident->mappings_bytes, false, NAN},
		{"stacks", "t", STYLE_ALARM, resident->stacks_bytes, false, NAN},
		{"files", "f", STYLE_BLUE, resident->files_bytes, false, NAN},
		{"shared", "s", STYLE_LABEL, resident->shared_bytes, false, NAN},
		{"other", ".", STYLE_FAINT, resident->other_bytes, false, NAN},
	};
	struct breakdown breakdown = {0};
	EACH (part, parts, COUNT_OF(parts))
		add(&breakdown, *part);
	return breakdown;
}

/* A part that this kernel does not count lies in another, and so is left out. */
static struct breakdown of_parts(const struct look *looks, const int64_t *bytes,
				 const double *rates, size_t count)
{
	_Static_assert(MAX(+CGROUP_PART_COUNT, +SYSTEM_PART_COUNT) <= BREAKDOWN_MAX_PARTS, "");
	struct breakdown breakdown = {0};
	for (size_t i = 0; i < count; i++)
		if (bytes[i] != UNKNOWN)
			add(&breakdown,
			    (struct breakdown_part){looks[i].name, looks[i].letter, looks[i].style,
						    bytes[i], false, rates[i]});
	return breakdown;
}

struct breakdown breakdown_of_cgroup(const struct cgroup_info *cgroup)
{
	return of_parts(cgroup_looks, cgroup->part_bytes, cgroup->part_bytes_per_second,
			CGROUP_PART_COUNT);
}

struct breakdown breakdown_of_host(const struct system_info *host)
{
	return of_parts(host_looks, host->part_bytes, host->part_bytes_per_second,
			SYSTEM_PART_COUNT);
}

static const char *glyph(const struct breakdown_part *part, const char *block)
{
	return paint_has_colour() ? paint_glyph(block, part->letter) : part->letter;
}

void breakdown_draw_bar(const struct breakdown *breakdown, struct pen pen)
{
	if (!breakdown->total_bytes)
		return;
	int width = pen.end - pen.x, cells = 0;
	double sum = 0;
	EACH (part, breakdown->parts, breakdown->count) {
		sum += (double)MAX(part->bytes, 0);
		for (; cells < lround(sum / breakdown->total_bytes * width); cells++)
			paint_text(&pen, part->style, glyph(part, "▇"));
	}
}

static int legend_text(char *out, size_t size, const struct breakdown_part *part, double share,
		       enum legend legend)
{
	bool is_known = part->bytes != UNKNOWN;
	char figure[40], percent[16] = "";
	snprintf(figure, sizeof(figure), "%s%s", part->estimated && is_known ? "~" : "",
		 paint_compact(text_bytes(part->bytes), false).text);
	if (is_known)
		snprintf(percent, sizeof(percent), "%.0f%%", 100 * share);
	if (legend == LEGEND_SHARES)
		return snprintf(out, size, " %-11s %6s %4s   ", part->name, figure, percent);
	if (legend == LEGEND_RATES)
		return snprintf(
			out, size, " %-13s %6s %9s   ", part->name, figure,
			fabs(part->bytes_per_second) >= 1
				? paint_compact(text_rate(part->bytes_per_second), true).text
				: "");
	return snprintf(out, size, " %s %s", part->name, figure);
}

int breakdown_draw_legend(const struct breakdown *breakdown, struct area area, enum legend legend)
{
	struct pen pen = paint_pen(area, 0);
	int line = 0, used = 0;
	EACH (part, breakdown->parts, breakdown->count) {
		double share = (double)part->bytes / breakdown->total_bytes;
		if (legend == LEGEND_LARGE && !(share >= LARGE_SHARE))
			continue;
		char text[128];
		int width = 1 + legend_text(text, sizeof(text), part, share, legend);
		if (used && used + width > area.width) {
			pen = paint_pen(area, ++line);
			used = 0;
		}
		paint_text(&pen, part->style, glyph(part, "■"));
		paint_text(&pen, part->bytes == UNKNOWN ? STYLE_FAINT : STYLE_PLAIN, text);
		pen.x += 2;
		used += width + 2;
	}
	return line + 1;
}
