/* Fills the snapshot's structs from parsed JSON, by the schema. */
#pragma once

#include <jansson.h>

#include "output/formats/schema.h"

struct decoder {
	struct pool *pool;
	/* What the numbers in a stack stand for. */
	const struct frame *frames;
	size_t frame_count;
	/* After a failure: ".processes[0].pid", and "a whole number". */
	char path[256];
	const char *expected;
};

/* Missing members become unknown, and members that the schema lacks are ignored. */
bool decode_object(struct decoder *decoder, const struct record *record, json_t *json,
		   void *object);
