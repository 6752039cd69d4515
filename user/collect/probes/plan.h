/* Where the probes go in one file. The worker makes it, and the guard carries it out. */
#pragma once

#include "base/basics.h"
#include "bpf/shared.h"

#define PLAN_MAX_ENTRIES 96
#define PLAN_MAX_EXITS 512

#define ROLE_BIT(role) (1U << (role))
#define ALL_ROLES (ROLE_BIT(ROLE_COUNT) - 1)
/* The roles that may have return probes. */
#define RETURNING_ROLES \
	(ALL_ROLES & ~(ROLE_BIT(ROLE_NEW) | ROLE_BIT(ROLE_FREE) | ROLE_BIT(ROLE_EXIT)))

#ifdef __x86_64__
#define EXITS_ARE_STEPPED true
#else
#define EXITS_ARE_STEPPED false
#endif

struct plan_entry {
	uint64_t offset;
	uint32_t role;
	uint32_t stepped; /* the kernel cannot emulate the instruction, so a hit costs more */
};

struct plan_exit {
	uint64_t offset;
	uint64_t of_new; /* needed even where return probes are safe */
};

struct plan {
	uint32_t entry_count, exit_count;
	struct plan_entry entries[PLAN_MAX_ENTRIES];
	struct plan_exit exits[PLAN_MAX_EXITS];
};
