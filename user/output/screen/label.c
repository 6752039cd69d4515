#include "output/screen/label.h"

#include <stdio.h>
#include <string.h>

#include "snapshot/headline.h"

#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

const struct mark label_marks[] = {
	[FINDING_LEAK] = {"!", "a leak, with its stack", STYLE_ALARM, 7},
	[FINDING_FRAGMENTATION] = {"F", "much of the heap is free, but held", STYLE_WARNING, 2},
	[FINDING_SPARSE_MAPPING] = {"S", "large mappings with little in them", STYLE_WARNING, 1},
	[FINDING_NEAR_LIMIT] = {"L", "near a limit on its memory", STYLE_ALARM, 6},
	[FINDING_GROWTH] = {"+", "it grows, and the site is not known", STYLE_WARNING, 3},
	[FINDING_LOST] = {"X", "lost blocks, which nothing points to", STYLE_WARNING, 4},
	[FINDING_THREADS] = {"T", "its threads pile up", STYLE_WARNING, 4},
	[FINDING_HUGE_PAGES] = {"H", "its huge pages are mostly unused", STYLE_WARNING, 2},
	[FINDING_OPEN_FILES] = {"O", "it keeps memory in open files", STYLE_WARNING, 4},
	[FINDING_COPY_ON_WRITE] = {"C", "it unshares the pages of its parent", STYLE_WARNING, 4},
	[FINDING_KERNEL_MEMORY] = {"N", "the kernel holds memory for it", STYLE_WARNING, 2},
	[FINDING_FAILING_CALLS] = {"E", "its mapping calls fail", STYLE_ALARM, 5},
	{0},
};

static const struct runtime {
	const char *in_path, *name;
} runtimes[] = {{"kubepods", "k8s"}, {"docker", "docker"}, {"libpod", "podman"}};

const struct finding *label_finding(const struct process *process)
{
	const struct finding *gravest = NULL;
	EACH (finding, process->findings, process->finding_count)
		if (!gravest ||
		    label_marks[finding->kind].weight > label_marks[gravest->kind].weight)
			gravest = finding;
	return gravest;
}

/* The innermost one, as containers nest. */
static const char *container_id(const char *path)
{
	const char *id = NULL;
	while (*path) {
		size_t digits = strspn(path, "0123456789abcdef");
		if (digits == CONTAINER_ID_DIGITS)
			id = path;
		path += MAX(digits, 1);
	}
	return id;
}

static const char *runtime_name(const char *path)
{
	EACH (runtime, runtimes, COUNT_OF(runtimes))
		if (strstr(path, runtime->in_path))
			return runtime->name;
	return "container";
}

static bool ends_with(const char *text, size_t length, const char *ending)
{
	return length > strlen(ending) &&
	       memcmp(text + length - strlen(ending), ending, strlen(ending)) == 0;
}

const char *label_cgroup(char *out, size_t size, const char *path)
{
	if (!path)
		return "-";
	const char *id = container_id(path), *label = path;
	if (id) {
		snprintf(out, size, "%s %.*s", runtime_name(path), SHORT_ID_DIGITS, id);
		return out;
	}
	for (const char *part = path; *part; part += *part == '/') {
		size_t length = strcspn(part, "/");
		if (ends_with(part, length, ".service") || ends_with(part, length, ".scope")) {
			snprintf(out, size, "%.*s", (int)length, part);
			label = out;
		}
		part += length;
	}
	return label;
}

void label_draw_frame(struct pen pen, enum style style, const struct frame *frame)
{
	char name[1024], place[256] = "";
	if (frame->file && frame->line)
		snprintf(place, sizeof(place), "  %s:%d", text_base_name(frame->file), frame->line);
	else if (frame->function && frame->module)
		snprintf(place, sizeof(place), "  %s", frame->module);
	struct pen left = pen;
	left.end -= MIN(paint_width(place), (pen.end - pen.x) / 2);
	paint_text(&left, style, headline_frame_name(name, sizeof(name), frame));
	pen.x = left.x;
	paint_text(&pen, STYLE_LABEL, place);
}
