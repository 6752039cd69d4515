/* What memwatch asks the worker about an ELF file, and what it answers. Addresses are those of
 * the file, not of any process. */
#pragma once

#include "bpf/unwind_rule.h"
#include "collect/probes/plan.h"

#define ELF_MAX_SEGMENTS 16
#define ELF_MAX_ALLOCATOR_RANGES 256
#define ELF_MAX_INLINED 16
#define ELF_NAME_BYTES 1024

enum elf_question {
	ASK_SUMMARY,
	ASK_HOOKS,
	ASK_RULE,
	ASK_FRAMES,
	ASK_TYPE,
};

/* Comes with the file's descriptor, and that of its debug file if there is one. */
struct elf_request {
	enum elf_question question;
	bool skip_debug_info; /* it has failed or hung before */
	uint64_t module, address;
};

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
	uint32_t segment_count;
	struct elf_segment {
		uint64_t address, offset, size;
		uint64_t executable;
	} segments[ELF_MAX_SEGMENTS];
};

struct address_range {
	uint64_t start, end;
};

struct elf_hooks {
	struct plan plan;
	char names[256];
	/* The hooked functions and those that they jump to: a stack through one is the heap's. */
	uint32_t range_count;
	struct address_range ranges[ELF_MAX_ALLOCATOR_RANGES];
};

/* Innermost first. Only `count` are sent. */
struct elf_frames {
	uint32_t count;
	struct elf_frame {
		int32_t line;
		char function[ELF_NAME_BYTES], file[512];
	} frames[ELF_MAX_INLINED];
};

union elf_answer {
	struct elf_summary summary;
	struct elf_hooks hooks;
	struct unwind_rule rule;
	struct elf_frames frames;
	char type[ELF_NAME_BYTES];
};
