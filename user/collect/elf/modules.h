/* The ELF files that watched processes map, each held open once, and what the worker has said of
 * them. While a file is held, its device and inode cannot come to mean another. */
#pragma once

#include "base/hash.h"
#include "collect/elf/worker.h"

struct module_key {
	uint64_t device, inode;
	int64_t size, modified_ns;
};

struct module {
	UT_hash_handle hh;
	struct module_key key;
	uint64_t id;
	int fds[2]; /* the file, and its debug file or -1 */
	int users;
	char *path;
	bool on_fuse, debug_file_sought;
	bool unreadable; /* the worker failed on it */
	struct elf_summary summary;
	struct elf_hooks *hooks;
	struct remembered *rules, *types;

	/* Only the namer touches these. */
	struct named_address *names;
	struct pool name_text;
	int naming_failures;
};

struct modules {
	struct module *table;
	struct worker worker;
	uint64_t opened;
	int last_error; /* why a file could not be opened or read, if for lack of resources */
};

/* Opens `path`, which is shown as `name`; `inode` is checked unless it is 0. Null on failure.
 * A module lasts until modules_collect() finds it with no users. */
struct module *modules_open(struct modules *modules, const char *path, const char *name,
			    uint64_t inode);
void modules_collect(struct modules *modules);

/* Looks for a separate debug file, as `task` and as memwatch see the filesystem. */
void modules_seek_debug_file(struct module *module, pid_t task);
/* Null unless it is an allocator that can be probed. */
const struct elf_hooks *modules_hooks(struct modules *modules, struct module *module);
struct unwind_rule modules_rule(struct modules *modules, struct module *module, uint64_t address);
/* The C++ type whose vtable pointer is `address`, or null. */
const char *modules_type(struct modules *modules, struct module *module, uint64_t address);
/* What to subtract from addresses in a mapping of `module` to get the file's own. */
bool modules_bias(const struct module *module, uint64_t start, uint64_t length, uint64_t offset,
		  bool executable, uint64_t *bias);
