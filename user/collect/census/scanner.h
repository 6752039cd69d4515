/* The census's one way into the target: cached, paced, and confined to the resident pages of
 * private mappings. All else reads as zero. */
#pragma once

#include "collect/census/census.h"

#define SCANNER_SPAN_BYTES (68 * 1024ULL)
#define SCANNER_LINE_BYTES 4096ULL
#define SCANNER_MAX_ADDRESS (1ULL << 56)
#define SCANNER_GROUPS 32

struct scanner {
	const struct pages *pages;
	const struct maps *maps;
	const struct census_request *request;
	uint64_t page_bytes;

	/* 0, -ECANCELED or -ESRCH. Once it is set, nothing more is read. */
	int failure;
	int64_t spent_ns; /* CPU time, a little behind */
	int64_t locked_ns;
	uint64_t far_reads;
	int64_t started_cpu_ns, breathed_ns, ticked_ns;

	struct cached_group {
		uint64_t end;
		struct page_group pages;
	} groups[SCANNER_GROUPS];
	uint64_t span_start, span_bytes, line_end;
	uint64_t span[SCANNER_SPAN_BYTES / 8], line[SCANNER_LINE_BYTES / 8];
};

/* Starts the pass's clock. Release it with free(). */
struct scanner *scanner_new(const struct pages *pages, const struct maps *maps,
			    const struct census_request *request);
/* Updates spent_ns, and lets the caller of the pass breathe. Reads do this by themselves. */
void scanner_pace(struct scanner *scanner);
/* Accounts for a read that began at `began_ns` and took the target's mmap lock. */
void scanner_note_lock(struct scanner *scanner, int64_t began_ns);

/* Fetches as much of [start, end) as a span holds, ahead of many words. */
void scanner_load(struct scanner *scanner, uint64_t start, uint64_t end);
/* Drops what is cached, so that a race can be retried. */
void scanner_forget(struct scanner *scanner);
uint64_t scanner_far_word(struct scanner *scanner, uint64_t address);

static inline bool scanner_holds(const struct scanner *scanner, uint64_t address)
{
	return address - scanner->span_start < scanner->span_bytes;
}

static inline uint64_t scanner_word(struct scanner *scanner, uint64_t address)
{
	return scanner_holds(scanner, address) ? scanner->span[(address - scanner->span_start) / 8]
					       : scanner_far_word(scanner, address);
}

/* True once the pass has failed, or has used `deadline_ns` of CPU time. */
static inline bool scanner_is_past(const struct scanner *scanner, int64_t deadline_ns)
{
	return scanner->failure || scanner->spent_ns > deadline_ns;
}

/* The deadline of a step that starts now and may take 1/`divisor` of the pass. */
static inline int64_t scanner_deadline(const struct scanner *scanner, int divisor)
{
	return scanner->spent_ns + scanner->request->pass_cpu_ns / divisor;
}

bool scanner_is_swapped(struct scanner *scanner, uint64_t start, uint64_t end);
bool scanner_is_guard(struct scanner *scanner, uint64_t address);
uint64_t scanner_resident_bytes(struct scanner *scanner, uint64_t start, uint64_t end);
/* The same at a bounded cost: a long range is sampled. */
uint64_t scanner_estimate_resident(struct scanner *scanner, uint64_t start, uint64_t end);
/* The first resident page in the group of `address`, at or after it; else the next group. */
uint64_t scanner_skip_absent(struct scanner *scanner, uint64_t address);
