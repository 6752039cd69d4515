#include "collect/elf/namer.h"

#include "base/clock.h"
#include "base/text.h"

/* After one failure a module is named from its symbols alone; after two, not at all. */
#define MOST_FAILURES 2

struct named_address {
	UT_hash_handle hh;
	uint64_t address;
	struct frame *frames;
	size_t count;
	/* The frames in the pool of the snapshot that `serial` numbers. */
	uint64_t serial;
	const struct frame *copies;
};

void namer_begin(struct namer *namer, struct pool *pool, int64_t deadline_ns)
{
	namer->serial++;
	namer->pool = pool;
	namer->deadline_ns = deadline_ns;
}

static const char *keep_text(struct pool *pool, char *text, size_t size)
{
	text[size - 1] = '\0';
	return *text ? pool_text(pool, text) : NULL;
}

static struct named_address *ask_for_name(struct namer *namer, struct module *module,
					  uint64_t address)
{
	static struct elf_frames answer;
	answer.count = 0;
	while (module->naming_failures < MOST_FAILURES) {
		const struct elf_request request = {ASK_FRAMES, module->naming_failures > 0,
						    module->id, address, ""};
		if (!worker_ask(&namer->worker, &request, (int[]){module->fd, module->debug_fd},
				&answer, sizeof(answer)))
			break;
		module->naming_failures++;
	}

	struct pool *pool = &module->name_text;
	struct named_address *named = pool_new(pool, 1, sizeof(*named));
	named->address = address;
	named->count = MAX(MIN(answer.count, ELF_MAX_INLINED), 1);
	named->frames = pool_new(pool, named->count, sizeof(struct frame));
	for (size_t i = 0; i < MIN(answer.count, named->count); i++) {
		struct elf_frame *frame = &answer.frames[i];
		named->frames[i].function =
			keep_text(pool, frame->function, sizeof(frame->function));
		named->frames[i].file = keep_text(pool, frame->file, sizeof(frame->file));
		named->frames[i].line = MAX(frame->line, 0);
	}
	HASH_ADD_KEY(module->names, address, named);
	return named;
}

/* Writes the frames of one location to `out`, and returns how many. */
static size_t name_location(struct namer *namer, const struct location *location, struct frame *out)
{
	if (location->named) {
		*out = *location->named;
		out->function = pool_text(namer->pool, out->function);
		out->file = pool_text(namer->pool, out->file);
		out->module = pool_text(namer->pool, out->module);
		return 1;
	}
	struct module *module = location->module;
	struct named_address *named = NULL;
	if (module)
		HASH_FIND_KEY(module->names, location->address, named);
	if (module && !named && clock_monotonic_ns() < namer->deadline_ns)
		named = ask_for_name(namer, module, location->address);
	const char *module_name = module && (!named || named->serial != namer->serial)
					  ? pool_text(namer->pool, text_base_name(module->path))
					  : NULL;
	if (!named) {
		*out = (struct frame){.module = module_name, .offset = location->address};
		return 1;
	}
	if (named->serial != namer->serial) {
		struct frame *copies = pool_new(namer->pool, named->count, sizeof(*copies));
		for (size_t i = 0; i < named->count; i++)
			copies[i] = (struct frame){
				.function = pool_text(namer->pool, named->frames[i].function),
				.file = pool_text(namer->pool, named->frames[i].file),
				.module = module_name,
				.line = named->frames[i].line,
				.offset = location->address};
		named->copies = copies;
		named->serial = namer->serial;
	}
	memcpy(out, named->copies, named->count * sizeof(*out));
	return named->count;
}

void namer_fill(struct namer *namer, const struct location *locations, size_t count,
		struct site *site)
{
	static struct frame frames[MAX_FRAMES * ELF_MAX_INLINED];
	site->frame_count = 0;
	EACH (location, locations, count)
		site->frame_count += name_location(namer, location, frames + site->frame_count);
	site->frames = pool_copy(namer->pool, frames, site->frame_count, sizeof(*frames));
}

void namer_forget(struct module *module)
{
	HASH_CLEAR(hh, module->names);
	pool_free(&module->name_text);
}
