/* The worker's answer to ASK_MEMBERS: names for a tree of pointers that starts in a file's
 * variables. */
#pragma once

#include "collect/elf/elf_file.h"
#include "collect/holders/marker/report.h"

#define STEP_TYPES 4
#define FAR_PLACE UINT32_MAX

/* It is sent as the request's text. Steps are numbered as the report's nodes are; those of other
 * files are of NODE_NONE. */
struct member_question {
	struct member_step {
		uint32_t place; /* as in struct node, but an address is the file's; or FAR_PLACE */
		uint8_t parent, kind, padding[2];
	} steps[REPORT_NODES];
};

struct step_type {
	char name[96];
	uint64_t bytes; /* 0 if it is that of the block pointed to, whatever its size */
};

struct step_name {
	/* What it adds to its parent's path: names, each ended by a newline. It may be empty. */
	char text[224];
	/* The debug info explains it. Otherwise `text` is a symbol at most. */
	uint32_t is_typed;
	uint32_t offset; /* into that symbol */
	/* What the blocks behind the pointer are declared to be. */
	struct step_type types[STEP_TYPES];
};

struct member_answer {
	struct step_name names[REPORT_NODES];
};

size_t members_answer(struct elf_file *file, const struct elf_request *request, void *answer);
