/* The JSON form of a snapshot, as tables that the writer, the reader and the difference walk. */
#pragma once

#include "snapshot/snapshot.h"

enum field_type {
	FIELD_TEXT,
	FIELD_AMOUNT,  /* int64_t that can be subtracted */
	FIELD_INTEGER, /* int64_t that cannot */
	FIELD_PID,
	FIELD_LINE,
	FIELD_ADDRESS,
	FIELD_REAL,
	FIELD_FLAG,
	FIELD_TIME,
	FIELD_CHOICE,
	FIELD_OBJECT,
	FIELD_LIST,
	FIELD_TEXTS,   /* a list of text */
	FIELD_REASONS, /* a list of struct unavailable, written as one object */
};

enum presence {
	PRESENCE_VALUE,
	PRESENCE_NULL,
	PRESENCE_OMITTED,
};

struct field {
	const char *name;
	enum field_type type;
	size_t offset;
	size_t count_offset;	     /* lists */
	const struct record *record; /* objects and lists */
	const char *const *choices;
	/* Null if the field always has a value. */
	enum presence (*presence)(const struct process *process);
};

struct record {
	const struct field *fields;
	size_t field_count;
	size_t size;
};

extern const struct record schema_snapshot, schema_process, schema_site, schema_frame;

/* The member of type `type` at `offset` in `object`. */
#define MEMBER(type, object, offset) (*(type *)((char *)(object) + (offset)))
