#include "output/formats/reader/outline.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output/formats/catalog.h"
#include "output/formats/json.h"

/* Together these bound the parser's stack and memory. */
#define MAX_DEPTH 32
#define MAX_VALUES 32000000
#define MAX_CONTAINERS 4000000

#define STACK_KEY "\"stack\""

static const char *skip_space(const char *at, const char *end)
{
	while (at < end && isspace((uint8_t)*at))
		at++;
	return at;
}

/* The next bracket that is not in a string, or `end`. */
static const char *next_bracket(const char *at, const char *end)
{
	for (; at < end; at++) {
		if (*at == '{' || *at == '}' || *at == '[' || *at == ']')
			return at;
		if (*at != '"')
			continue;
		while (++at < end && *at != '"')
			at += *at == '\\' && at + 1 < end;
		if (at == end)
			break;
	}
	return end;
}

/* Moves `*at` past the object that it points to. */
static int skip_object(const char **at, const char *end)
{
	int depth = 0;
	do {
		*at = next_bracket(*at, end);
		if (*at == end)
			return -ENODATA;
		depth += **at == '{' || **at == '[' ? 1 : -1;
		if (depth > MAX_DEPTH)
			return -ELOOP;
		++*at;
	} while (depth);
	return 0;
}

size_t outline_line(struct span file, const char *position)
{
	size_t line = 1;
	for (const char *at = file.start; (at = memchr(at, '\n', (size_t)(position - at))); at++)
		line++;
	return line;
}

static int find_snapshot(struct outline *outline, struct span file, struct error *error)
{
	struct span *snapshot = &outline->snapshot;
	for (const char *at = file.start; (at = skip_space(at, file.end)) < file.end;) {
		const char *start = at;
		if (*at != '{')
			return error_set(
				error, EINVAL,
				"is not a saved run: line %zu does not start a JSON object; "
				"use a file that -o FILE.json or --json wrote",
				outline_line(file, at));
		int status = skip_object(&at, file.end);
		if (status == -ELOOP)
			return error_set(error, ELOOP,
					 "is not a saved run: it is nested more than %d deep",
					 MAX_DEPTH);
		if (status && !snapshot->start)
			return error_set(error, ENODATA,
					 "is truncated: the snapshot that starts on line %zu does "
					 "not end; copy or save the run again",
					 outline_line(file, start));
		if (status) {
			outline->cut_line = outline_line(file, start);
			break;
		}
		*snapshot = (struct span){start, at};
	}
	return snapshot->start ? 0
			       : error_set(error, ENODATA, "is empty; copy or save the run again");
}

static bool is_stack_key(struct span between)
{
	while (between.end > between.start &&
	       (between.end[-1] == ':' || isspace((uint8_t)between.end[-1])))
		between.end--;
	size_t length = strlen(STACK_KEY);
	return (size_t)(between.end - between.start) >= length &&
	       !memcmp(between.end - length, STACK_KEY, length);
}

/* Returns the end of the list at `at`, or null unless it is a list of objects. */
static const char *put_frame_numbers(FILE *out, struct outline *outline, struct catalog *seen,
				     const char *at)
{
	const char *end = outline->snapshot.end;
	do {
		const char *start = at = skip_space(at + 1, end);
		if (*start != '{' || seen->count > MAX_CONTAINERS)
			return NULL;
		skip_object(&at, end);
		uint32_t number = catalog_add(seen, start, (size_t)(at - start));
		if (number == outline->frame_count)
			*APPEND(outline->frames, outline->frame_count) = (struct span){start, at};
		json_put_integer(out, number);
		putc_unlocked(',', out);
		at = skip_space(at, end);
	} while (*at == ',');
	return *at == ']' ? at + 1 : NULL;
}

/* Returns the end of the stack, or writes nothing and returns null to leave it to the parser. */
static const char *put_stack(FILE *out, struct outline *outline, struct catalog *seen,
			     const char *start)
{
	long before = ftell(out);
	putc_unlocked('"', out);
	const char *end = put_frame_numbers(out, outline, seen, start);
	if (!end) {
		fseek(out, before, SEEK_SET);
		return NULL;
	}
	putc_unlocked('"', out);
	for (size_t lines = outline_line((struct span){start, end}, end); --lines;)
		putc_unlocked('\n', out);
	return end;
}

static void condense(FILE *out, struct outline *outline)
{
	struct catalog seen = {0};
	const char *end = outline->snapshot.end;
	for (const char *at = outline->snapshot.start; at < end;) {
		const char *bracket = next_bracket(at, end);
		fwrite_unlocked(at, 1, (size_t)(bracket - at), out);
		bool is_stack = *bracket == '[' && is_stack_key((struct span){at, bracket});
		at = is_stack ? put_stack(out, outline, &seen, bracket) : NULL;
		if (!at) {
			putc_unlocked(*bracket, out);
			at = bracket + 1;
		}
	}
	catalog_free(&seen);
}

/* Counts what is inside strings too, which only errs on the safe side. */
static void count_values(struct span text, size_t *values, size_t *containers)
{
	for (const char *at = text.start; at < text.end; at++) {
		*values += *at == ',';
		*containers += *at == '{' || *at == '[';
	}
}

int outline_make(struct outline *outline, struct span file, struct error *error)
{
	*outline = (struct outline){0};
	int status = find_snapshot(outline, file, error);
	if (status)
		return status;

	FILE *out = open_memstream(&outline->text, &outline->size);
	if (!out)
		memory_exhausted();
	condense(out, outline);
	if (ferror(out) || fclose(out))
		memory_exhausted();

	size_t values = 0, containers = 0;
	count_values((struct span){outline->text, outline->text + outline->size}, &values,
		     &containers);
	EACH (frame, outline->frames, outline->frame_count)
		count_values(*frame, &values, &containers);
	if (values > MAX_VALUES || containers > MAX_CONTAINERS)
		return error_set(error, EFBIG,
				 "is too large: the limit is %d million objects and %d million "
				 "values; save fewer processes",
				 MAX_CONTAINERS / 1000000, MAX_VALUES / 1000000);
	return 0;
}

void outline_free(struct outline *outline)
{
	free(outline->text);
	free(outline->frames);
}
