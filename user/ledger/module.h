/* An ELF file that watched processes map, and what the worker has said of it. */
#pragma once

#include <stdatomic.h>

#include "base/hash.h"
#include "ledger/runtime_file.h"

#define ELF_MAX_SEGMENTS 16

enum allocator {
	ALLOCATOR_NONE,
	ALLOCATOR_GLIBC,
	ALLOCATOR_MUSL,
	ALLOCATOR_OTHER,
	ALLOCATOR_JEMALLOC,
	ALLOCATOR_TCMALLOC,
	ALLOCATOR_MIMALLOC,
	ALLOCATOR_COUNT,
};

struct elf_summary {
	char build_id[65], debug_link[128], interpreter[256];
	uint8_t is_go;
	uint8_t is_allocator_library; /* all of its code is the allocator's */
	uint8_t defines_malloc;	      /* under that very name */
	uint32_t allocator;
	struct runtime_file runtime;
	uint32_t segment_count;
	struct elf_segment {
		uint64_t address, offset, size;
		uint64_t executable;
	} segments[ELF_MAX_SEGMENTS];
};

/* While the file is held open, its device and inode cannot come to mean another. */
struct module_key {
	uint64_t device, inode;
	int64_t size, modified_ns;
};

/* Any thread that is one of its `users` may read a module with no lock: what is not atomic is
 * written before the module is shared. */
struct module {
	UT_hash_handle hh;
	struct module_key key;
	uint64_t id;
	atomic_int users;
	char *path;
	int fd;
	atomic_int debug_fd; /* of its separate debug file, or -1 */
	atomic_bool debug_file_sought;
	bool on_fuse;
	atomic_bool unreadable; /* the worker failed on it */
	struct elf_summary summary;
	struct elf_hooks *_Atomic hooks; /* null until they have been asked for */

	/* The worker's answers, under the lock of the table of modules. */
	struct remembered *rules, *types;

	/* Only the namer touches these. */
	struct named_address *names;
	struct pool name_text;
	int naming_failures;
};

/* An address in a module's file; with no module, in the process. */
struct location {
	struct module *module;
	uint64_t address;
	/* A frame that a runtime has named. It has no module, and `address` is a hash of its names.
	 */
	const struct frame *named;
};
