#include "snapshot/headline.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* Functions that allocate for their caller, matched without their parameters. */
static const char *const wrappers[] = {
	"operator new*", "*[mM]alloc",	   "*[cC]alloc",       "*[rR]ealloc",
	"*malloc[0_]*",	 "*calloc_*",	   "*realloc_*",       "*reallocarray",
	"*memalign",	 "*aligned_alloc", "*strdup",	       "*strndup",
	"*memdup*",	 "mmap",	   "mmap64",	       "*_mmap",
	"*_mmap64",	 "*mremap",	   "*shmat",	       "syscall",
	"std::*",	 "__gnu_cxx::*",   "alloc::*",	       "<alloc::*",
	"core::*",	 "__rust_*",	   "__rdl_*",	       "sdsnew*",
	"_sdsnew*",	 "sdsdup",	   "*sdsMakeRoomFor*", "_PyObject_*[aA]lloc",
};

/* Copies the qualified name alone: no return type, template arguments or parameters. */
static void bare_name(char *out, size_t size, const char *function)
{
	size_t used = 0;
	int depth = 0;
	bool is_operator = text_starts_with(function, "operator ");
	for (const char *at = function; *at && used + 1 < size; at++) {
		if (*at == '(' && !depth && used)
			break;
		if (*at == '<' && at > function)
			depth++;
		else if (*at == '>' && depth)
			depth--;
		else if (*at == ' ' && !depth && !is_operator && *function != '<')
			used = 0;
		else if (!depth)
			out[used++] = *at;
	}
	out[used] = '\0';
}

static bool is_wrapper(const char *function)
{
	char name[256];
	bare_name(name, sizeof(name), function);
	EACH (pattern, wrappers, COUNT_OF(wrappers))
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	return false;
}

/* True for the frames that start a thread or a program, which say nothing of a site. */
static bool is_start(const struct frame *frame)
{
	return frame->function && (strcmp(frame->function, "start_thread") == 0 ||
				   text_starts_with(frame->function, "__libc_start"));
}

const struct frame *headline_frame(const struct site *site)
{
	EACH (frame, site->frames, site->frame_count) {
		if (is_start(frame))
			break;
		if (!frame->function || !is_wrapper(frame->function))
			return frame;
	}
	return site->frame_count ? site->frames : NULL;
}

const char *headline_frame_name(char *out, size_t size, const struct frame *frame)
{
	if (frame->function)
		snprintf(out, size, "%s", frame->function);
	else
		snprintf(out, size, "%s+0x%" PRIx64, frame->module ? frame->module : "[unknown]",
			 frame->offset);
	return out;
}

const char *headline_text(char *out, size_t size, const struct site *site)
{
	const struct frame *frame = headline_frame(site);
	if (!frame)
		snprintf(out, size, "(other sites)");
	else if (frame->function && frame->file && frame->line)
		snprintf(out, size, "%s (%s:%d)", frame->function, text_base_name(frame->file),
			 frame->line);
	else if (frame->function && frame->module)
		snprintf(out, size, "%s (%s)", frame->function, frame->module);
	else
		headline_frame_name(out, size, frame);
	return out;
}
