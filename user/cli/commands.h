/* Each command returns the exit status of memwatch. */
#pragma once

#include "cli/options.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_FAILED_WITH_COMMAND = 125,
};

int command_watch(const struct options *options);
int command_doctor(const struct options *options);
int command_report(const struct options *options);
/* Keeps the arguments, to read them again with the config file on SIGHUP. */
int command_serve(const struct options *options, int argc, char **argv);
