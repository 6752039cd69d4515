/* What its operator calls a process: "redis-server", not the file "redis-check-rdb" that it links
 * to; "gunicorn", not "python3.11". Only the name of a program, script, module or class is ever
 * taken from its arguments. */
#pragma once

#include <sys/types.h>

#include "base/basics.h"

/* From the name that the kernel has for it, and its executable, which may be null. */
void service_from_name(char *out, size_t size, const char *name, const char *executable);
/* Whether the executable runs other programs, so that its arguments name the service. */
bool service_is_interpreter(const char *executable);
/* From an interpreter's arguments, each ended by a null. Empty if they name no program. */
void service_from_arguments(char *out, size_t size, const char *executable, const char *arguments,
			    size_t length);
/* The same for a live process. Empty, too, if its arguments are not resident. */
void service_read(char *out, size_t size, const char *executable, pid_t task);
