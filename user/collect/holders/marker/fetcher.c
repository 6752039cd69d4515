#include "collect/holders/marker/fetcher.h"

#include <stdlib.h>

#define ALL_SHEETS 0xffff
/* So many misses in a row, each within a sheet of the last, are a walk. */
#define WALK_MISSES 3

void fetcher_init(struct fetcher *fetcher, const struct subject *subject)
{
	*fetcher = (struct fetcher){subject, memory_new(FETCHER_SLOTS, sizeof(*fetcher->slots)),
				    .generation = 1};
}

void fetcher_free(struct fetcher *fetcher)
{
	free(fetcher->slots);
}

void fetcher_forget(struct fetcher *fetcher)
{
	fetcher->generation++;
	fetcher->snippet = (struct span){0};
}

bool fetcher_yield(struct fetcher *fetcher)
{
	if (!fetcher->failure)
		fetcher->failure = fetcher->subject->yield(fetcher->subject->context);
	return !fetcher->failure;
}

static struct fetcher_slot *slot_for(struct fetcher *fetcher, uint64_t base)
{
	struct fetcher_slot *slot = &fetcher->slots[base / TILE_BYTES % FETCHER_SLOTS];
	if (slot->base == base && slot->generation == fetcher->generation)
		return slot;
	struct residency residency = {0};
	if (fetcher_yield(fetcher))
		fetcher->failure =
			fetcher->subject->residency(fetcher->subject->context, base, &residency);
	slot->base = base;
	slot->generation = fetcher->generation;
	slot->readable = residency.readable;
	slot->swapped = residency.swapped;
	slot->loaded = 0;
	return slot;
}

/* Where the run of equal bits that starts at bit `first` ends. */
static unsigned run_end(unsigned bits, unsigned first)
{
	unsigned unlike = bits >> first & 1 ? ~bits : bits;
	return first + __builtin_ctz((unlike | 1U << TILE_SHEETS) >> first);
}

static bool read_run(struct fetcher *fetcher, struct fetcher_slot *slot, unsigned first,
		     unsigned end)
{
	const struct subject *subject = fetcher->subject;
	if (subject->read(subject->context, slot->base + first * SHEET_BYTES,
			  slot->words + first * SHEET_WORDS, (end - first) * SHEET_BYTES))
		return false;
	slot->loaded |= (1U << end) - (1U << first);
	return true;
}

/* Most often the sheet has just been unmapped, and is no longer resident. */
static void note_failed_read(struct fetcher *fetcher, struct fetcher_slot *slot, unsigned sheet)
{
	struct residency now = {0};
	slot->readable &= ~(1U << sheet);
	fetcher->failure = fetcher->subject->residency(fetcher->subject->context, slot->base, &now);
	fetcher->met_unreadable |= now.readable >> sheet & 1;
}

static void load(struct fetcher *fetcher, struct fetcher_slot *slot, unsigned sheets)
{
	/* A sheet between two others costs less to read than a second call. */
	sheets |= sheets << 1 & sheets >> 1;
	sheets &= slot->readable & ~slot->loaded;
	for (unsigned first = 0, end; first < TILE_SHEETS; first = end) {
		end = run_end(sheets, first);
		if (!(sheets >> first & 1) || read_run(fetcher, slot, first, end))
			continue;
		for (unsigned sheet = first; sheet < end && !fetcher->failure; sheet++)
			if (!read_run(fetcher, slot, sheet, sheet + 1))
				note_failed_read(fetcher, slot, sheet);
	}
}

void fetcher_load(struct fetcher *fetcher, uint64_t base, uint16_t sheets)
{
	load(fetcher, slot_for(fetcher, base), sheets);
}

/* Reading a whole sheet takes two or three times as long. */
static bool load_snippet(struct fetcher *fetcher, const struct fetcher_slot *slot, struct span span)
{
	const struct subject *subject = fetcher->subject;
	struct span snippet = {span.start,
			       MIN(span.start + SNIPPET_BYTES, slot->base + TILE_BYTES)};
	fetcher->snippet = (struct span){0};
	if (span.end > snippet.end || fetcher_sheets(snippet) & ~slot->readable ||
	    subject->read(subject->context, snippet.start, fetcher->snippet_words,
			  snippet.end - snippet.start))
		return false;
	fetcher->snippet = snippet;
	return true;
}

static void handle_miss(struct fetcher *fetcher, struct fetcher_slot *slot, struct span span)
{
	/* Misses that keep coming close together are most likely a walk through the tile. */
	fetcher->near_misses = span_holds(fetcher->near, span.start) ? fetcher->near_misses + 1 : 0;
	if (fetcher->near_misses >= WALK_MISSES) {
		span = (struct span){slot->base, slot->base + TILE_BYTES};
		load(fetcher, slot, ALL_SHEETS);
	} else if (!load_snippet(fetcher, slot, span)) {
		load(fetcher, slot, fetcher_sheets(span));
	}
	fetcher->near = (struct span){span.start - SHEET_BYTES,
				      MIN(span.end, slot->base + TILE_BYTES) + SHEET_BYTES};
}

static const uint64_t *cut(struct span *span, struct span at_hand, const uint64_t *words)
{
	span->end = MIN(span->end, at_hand.end);
	return words + (span->start - at_hand.start) / sizeof(*words);
}

const uint64_t *fetcher_words(struct fetcher *fetcher, struct span *span)
{
	if (span_holds(fetcher->lent, span->start))
		return cut(span, fetcher->lent, fetcher->lent_words);
	uint64_t base = span->start & -TILE_BYTES;
	unsigned sheet = span->start % TILE_BYTES / SHEET_BYTES;
	struct fetcher_slot *slot = slot_for(fetcher, base);
	if ((slot->readable & ~slot->loaded) >> sheet & 1) {
		if (!span_holds(fetcher->snippet, span->start))
			handle_miss(fetcher, slot, *span);
		if (span_holds(fetcher->snippet, span->start))
			return cut(span, fetcher->snippet, fetcher->snippet_words);
	}
	if (slot->loaded >> sheet & 1) {
		span->end = MIN(span->end, base + run_end(slot->loaded, sheet) * SHEET_BYTES);
		return slot->words + span->start % TILE_BYTES / sizeof(uint64_t);
	}
	if (!fetcher->failure)
		span->end = MIN(span->end, base + run_end(slot->readable, sheet) * SHEET_BYTES);
	fetcher->met_swapped |= (slot->swapped & fetcher_sheets(*span)) != 0;
	return NULL;
}
