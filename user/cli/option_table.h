/* One row for each option: how it is written, where it applies, and where its value goes. */
#pragma once

#include <stdio.h>

#include "cli/options.h"

#define FOR(command) (1U << COMMAND_##command)

struct option_row {
	const char *name;
	char letter;
	const char *argument; /* null for a switch */
	unsigned int commands;
	int (*set)(const struct option_row *row, struct options *options, const char *value,
		   struct error *error);
	size_t offset; /* in struct options */
	int64_t least, most;
	const char *help, *heading;
};

/* Ends with a null name. */
extern const struct option_row option_rows[];

void option_table_print_help(FILE *out);
