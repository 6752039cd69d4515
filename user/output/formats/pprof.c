#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "output/formats/catalog.h"
#include "output/formats/formats.h"
#include "output/formats/frame_cache.h"
#include "pprof.pb-c.h"
#include "snapshot/headline.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MAX_LABELS 6
#define USER_ADDRESS_END (1ULL << 56)

/* Where each pair of sample types starts. */
enum {
	ALLOC_TYPES = 0,
	INUSE_TYPES = 2,
};

static const char *const sample_types[][2] = {
	{"alloc_objects", "count"},
	{"alloc_space", "bytes"},
	{"inuse_objects", "count"},
	{"inuse_space", "bytes"},
};

static const char *const comments[] = {
	"alloc_objects and alloc_space are cumulative and count the calls that memwatch saw: "
	"all of them in exact mode, a small part in sampled mode.",
	"inuse_objects and inuse_space cover blocks allocated since memwatch attached. The label "
	"inuse says whether they are exact, estimated or unknown (written as 0).",
};

/* Keys of the catalogs. They have no padding; text is a number in `strings`. */
struct mapping_key {
	uint32_t path, build_id;
};

struct function_key {
	uint32_t name, file;
};

struct location_key {
	uint64_t address;
	uint32_t mapping_id, function_id;
	int64_t line;
};

struct builder {
	struct pool pool;
	struct catalog strings, mappings, functions, locations;
	/* The modules of the process in hand by name, and the id of each one's mapping. */
	struct catalog modules;
	uint32_t *mapping_ids;
	size_t mapping_id_count;
	struct frame_cache location_ids;
	Pprof__Profile profile;
};

#define MESSAGE(builder, type, initialise)                                                \
	({                                                                                \
		__typeof__(type) *message_ = pool_new(&(builder)->pool, 1, sizeof(type)); \
		initialise(message_);                                                     \
		message_;                                                                 \
	})

static uint32_t string(struct builder *builder, const char *text)
{
	return catalog_add_text(&builder->strings, text);
}

/* The first description of a module stands. */
static uint32_t mapping_id(struct builder *builder, const struct module_info *module)
{
	uint32_t number = catalog_add_text(&builder->modules, module->name);
	if (number == builder->mapping_id_count) {
		struct mapping_key key = {
			string(builder, module->path ? module->path : module->name),
			string(builder, module->build_id)};
		*APPEND(builder->mapping_ids, builder->mapping_id_count) =
			catalog_add(&builder->mappings, &key, sizeof(key)) + 1;
	}
	return builder->mapping_ids[number];
}

static uint32_t location_id(struct builder *builder, const struct frame *frame)
{
	char name[NAME_BYTES];
	struct function_key function = {
		string(builder, frame->function ? frame->function
						: headline_frame_name(name, sizeof(name), frame)),
		string(builder, frame->file),
	};
	struct location_key location = {
		.address = frame->offset,
		.mapping_id = mapping_id(
			builder, &(struct module_info){.name = frame->module ? frame->module
									     : frame->language}),
		.function_id = catalog_add(&builder->functions, &function, sizeof(function)) + 1,
		.line = frame->line,
	};
	return catalog_add(&builder->locations, &location, sizeof(location)) + 1;
}

static void add_label(struct builder *builder, Pprof__Sample *sample, const char *key,
		      const char *text)
{
	if (!text || !*text)
		return;
	Pprof__Label *label = MESSAGE(builder, Pprof__Label, pprof__label__init);
	label->key = string(builder, key);
	label->text = string(builder, text);
	sample->labels[sample->n_labels++] = label;
}

/* A sample with values in one pair of types, and 0 in the other. */
static Pprof__Sample *add_sample(struct builder *builder, const struct process *process,
				 size_t first_type, int64_t objects, int64_t bytes)
{
	Pprof__Sample *sample = MESSAGE(builder, Pprof__Sample, pprof__sample__init);
	sample->n_values = COUNT_OF(sample_types);
	sample->values = pool_new(&builder->pool, sample->n_values, sizeof(*sample->values));
	sample->values[first_type] = objects == UNKNOWN ? 0 : objects;
	sample->values[first_type + 1] = bytes == UNKNOWN ? 0 : bytes;

	char pid[16];
	snprintf(pid, sizeof(pid), "%d", process->pid);
	sample->labels = pool_new(&builder->pool, MAX_LABELS, sizeof(*sample->labels));
	add_label(builder, sample, "pid", pid);
	add_label(builder, sample, "process", process->name);
	*APPEND(builder->profile.samples, builder->profile.n_samples) = sample;
	return sample;
}

static void set_stack(struct builder *builder, Pprof__Sample *sample, const struct process *process,
		      const struct site *site)
{
	static const struct frame other_sites = {.function = "[other sites]"};
	sample->location_ids = pool_new(&builder->pool, site->frame_count + 1, sizeof(uint64_t));
	EACH (frame, site->frames, site->frame_count) {
		uint32_t *id = frame_cache_find(&builder->location_ids, process, frame);
		if (!*id)
			*id = location_id(builder, frame);
		sample->location_ids[sample->n_location_ids++] = *id;
	}
	if (!site->frame_count)
		sample->location_ids[sample->n_location_ids++] = location_id(builder, &other_sites);
}

/* A scraper subtracts cumulative values by stack and labels, and would count them again when a
 * label changed. So the labels that can change are on a second sample, of live bytes alone. */
static void add_site(struct builder *builder, const struct process *process,
		     const struct site *site)
{
	Pprof__Sample *all =
		add_sample(builder, process, ALLOC_TYPES, site->samples, site->sampled_bytes);
	set_stack(builder, all, process, site);
	add_label(builder, all, "truncated", site->truncated ? "true" : NULL);

	Pprof__Sample *live =
		add_sample(builder, process, INUSE_TYPES, site->live_blocks, site->live_bytes);
	live->location_ids = all->location_ids;
	live->n_location_ids = all->n_location_ids;
	const char *certainty = site->estimated ? "estimated" : "exact";
	add_label(builder, live, "inuse", site->live_bytes == UNKNOWN ? "unknown" : certainty);
	add_label(builder, live, "suspect", site->suspect ? "true" : NULL);
	add_label(builder, live, "truncated", site->truncated ? "true" : NULL);
	add_label(builder, live, "service", process->service);
}

static void add_process(struct builder *builder, const struct process *process)
{
	/* pprof takes the first mapping for the program. */
	EACH (module, process->modules, process->module_count)
		if (module->path && process->executable &&
		    !strcmp(module->path, process->executable))
			mapping_id(builder, module);
	EACH (module, process->modules, process->module_count)
		mapping_id(builder, module);
	EACH (site, process->sites, process->site_count)
		if (site->kind == SITE_HEAP)
			add_site(builder, process, site);
	catalog_free(&builder->modules);
	free(builder->mapping_ids);
	builder->mapping_ids = NULL;
	builder->mapping_id_count = 0;
}

static void *make_mapping(struct builder *builder, uint64_t id, const void *entry)
{
	const struct mapping_key *key = entry;
	Pprof__Mapping *mapping = MESSAGE(builder, Pprof__Mapping, pprof__mapping__init);
	mapping->id = id;
	mapping->end = USER_ADDRESS_END;
	mapping->path = key->path;
	mapping->build_id = key->build_id;
	/* Or pprof would look for the binary, and name the frames again. */
	mapping->has_functions = mapping->has_files = true;
	mapping->has_lines = mapping->has_inlined_frames = true;
	return mapping;
}

static void *make_function(struct builder *builder, uint64_t id, const void *entry)
{
	const struct function_key *key = entry;
	Pprof__Function *function = MESSAGE(builder, Pprof__Function, pprof__function__init);
	function->id = id;
	function->name = function->system_name = key->name;
	function->file = key->file;
	return function;
}

static void *make_location(struct builder *builder, uint64_t id, const void *entry)
{
	const struct location_key *key = entry;
	Pprof__Line *line = MESSAGE(builder, Pprof__Line, pprof__line__init);
	line->function_id = key->function_id;
	line->line = key->line;
	Pprof__Location *location = MESSAGE(builder, Pprof__Location, pprof__location__init);
	location->id = id;
	location->mapping_id = key->mapping_id;
	location->address = key->address;
	location->lines = pool_copy(&builder->pool, &line, 1, sizeof(line));
	location->n_lines = 1;
	return location;
}

static void *make_string(struct builder *builder, uint64_t id, const void *entry)
{
	(void)id;
	char safe[NAME_BYTES];
	return (void *)pool_text(&builder->pool, text_printable(safe, sizeof(safe), entry));
}

/* One message for each key of `catalog`. */
static void *make_all(struct builder *builder, const struct catalog *catalog, size_t *count,
		      void *(*make)(struct builder *, uint64_t id, const void *entry))
{
	void **messages = pool_new(&builder->pool, catalog->count, sizeof(*messages));
	for (size_t i = 0; i < catalog->count; i++)
		messages[i] = make(builder, i + 1, catalog->keys[i]);
	*count = catalog->count;
	return messages;
}

static Pprof__ValueType *make_value_type(struct builder *builder, const char *type,
					 const char *unit)
{
	Pprof__ValueType *message = MESSAGE(builder, Pprof__ValueType, pprof__value_type__init);
	message->type = string(builder, type);
	message->unit = string(builder, unit);
	return message;
}

static void describe(struct builder *builder, const struct snapshot *snapshot)
{
	Pprof__Profile *profile = &builder->profile;
	string(builder, ""); /* must be number 0 */
	profile->sample_types = pool_new(&builder->pool, COUNT_OF(sample_types), sizeof(void *));
	EACH (type, sample_types, COUNT_OF(sample_types))
		profile->sample_types[profile->n_sample_types++] =
			make_value_type(builder, (*type)[0], (*type)[1]);
	profile->comments = pool_new(&builder->pool, COUNT_OF(comments), sizeof(int64_t));
	EACH (comment, comments, COUNT_OF(comments))
		profile->comments[profile->n_comments++] = string(builder, *comment);
	profile->default_sample_type = string(builder, "inuse_space");
	profile->period_type = make_value_type(builder, "space", "bytes");
	profile->period = 1;
	if (__builtin_mul_overflow(snapshot->time_ms, MILLISECOND, &profile->time_ns))
		profile->time_ns = 0;
}

static void write_gzipped(FILE *out, const Pprof__Profile *profile)
{
	uint8_t *packed = memory_resize(NULL, pprof__profile__get_packed_size(profile), 1);
	z_stream stream = {.next_in = packed, .avail_in = pprof__profile__pack(profile, packed)};
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		memory_exhausted();
	for (int status = Z_OK; status == Z_OK;) {
		uint8_t piece[16 * KIB];
		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		status = deflate(&stream, Z_FINISH);
		fwrite(piece, 1, sizeof(piece) - stream.avail_out, out);
	}
	deflateEnd(&stream);
	free(packed);
}

int format_pprof(FILE *out, const struct snapshot *snapshot)
{
	struct builder builder = {.profile = PPROF__PROFILE__INIT};
	Pprof__Profile *profile = &builder.profile;
	describe(&builder, snapshot);
	EACH (process, snapshot->processes, snapshot->process_count)
		if (process->site_count)
			add_process(&builder, process);
	profile->mappings =
		make_all(&builder, &builder.mappings, &profile->n_mappings, make_mapping);
	profile->functions =
		make_all(&builder, &builder.functions, &profile->n_functions, make_function);
	profile->locations =
		make_all(&builder, &builder.locations, &profile->n_locations, make_location);
	profile->strings = make_all(&builder, &builder.strings, &profile->n_strings, make_string);
	write_gzipped(out, profile);

	free(profile->samples);
	frame_cache_free(&builder.location_ids);
	catalog_free(&builder.strings);
	catalog_free(&builder.mappings);
	catalog_free(&builder.functions);
	catalog_free(&builder.locations);
	pool_free(&builder.pool);
	return format_status(out);
}
