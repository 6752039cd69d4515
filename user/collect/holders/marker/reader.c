#include "collect/holders/marker/reader.h"

#include <stdlib.h>

#define ALL_SHEETS 0xffff
#define SHEET_WORDS (SHEET_BYTES / sizeof(uint64_t))

void reader_init(struct reader *reader, const struct subject *subject)
{
	*reader = (struct reader){subject, memory_new(READER_SLOTS, sizeof(*reader->slots)),
				  .generation = 1};
}

void reader_free(struct reader *reader)
{
	free(reader->slots);
}

void reader_forget(struct reader *reader)
{
	reader->generation++;
}

bool reader_yield(struct reader *reader)
{
	if (!reader->failure)
		reader->failure = reader->subject->yield(reader->subject->context);
	return !reader->failure;
}

static struct reader_slot *slot_for(struct reader *reader, uint64_t base)
{
	struct reader_slot *slot = &reader->slots[base / TILE_BYTES % READER_SLOTS];
	if (slot->base == base && slot->generation == reader->generation)
		return slot;
	struct residency residency = {0};
	if (reader_yield(reader))
		reader->failure =
			reader->subject->residency(reader->subject->context, base, &residency);
	slot->base = base;
	slot->generation = reader->generation;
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

static bool read_run(struct reader *reader, struct reader_slot *slot, unsigned first, unsigned end)
{
	const struct subject *subject = reader->subject;
	if (subject->read(subject->context, slot->base + first * SHEET_BYTES,
			  slot->words + first * SHEET_WORDS, (end - first) * SHEET_BYTES))
		return false;
	slot->loaded |= (1U << end) - (1U << first);
	return true;
}

/* Most often the sheet has just been unmapped, and is no longer resident. */
static void note_failed_read(struct reader *reader, struct reader_slot *slot, unsigned sheet)
{
	struct residency now = {0};
	slot->readable &= ~(1U << sheet);
	reader->failure = reader->subject->residency(reader->subject->context, slot->base, &now);
	reader->met_unreadable |= now.readable >> sheet & 1;
}

static void load(struct reader *reader, struct reader_slot *slot, unsigned sheets)
{
	/* A sheet between two others costs less to read than a second call. */
	sheets |= sheets << 1 & sheets >> 1;
	sheets &= slot->readable & ~slot->loaded;
	for (unsigned first = 0, end; first < TILE_SHEETS; first = end) {
		end = run_end(sheets, first);
		if (!(sheets >> first & 1) || read_run(reader, slot, first, end))
			continue;
		for (unsigned sheet = first; sheet < end && !reader->failure; sheet++)
			if (!read_run(reader, slot, sheet, sheet + 1))
				note_failed_read(reader, slot, sheet);
	}
}

void reader_load(struct reader *reader, uint64_t base, uint16_t sheets)
{
	load(reader, slot_for(reader, base), sheets);
}

const uint64_t *reader_words(struct reader *reader, struct span *span)
{
	uint64_t base = span->start & -TILE_BYTES;
	unsigned sheet = span->start % TILE_BYTES / SHEET_BYTES;
	struct reader_slot *slot = slot_for(reader, base);
	if ((slot->readable & ~slot->loaded) >> sheet & 1) {
		/* Two misses close together are most likely a walk through the tile. */
		bool walking = span->start - reader->last_miss + TILE_BYTES < 2 * TILE_BYTES;
		load(reader, slot, walking ? ALL_SHEETS : reader_sheets(*span));
		reader->last_miss = span->start;
	}
	if (slot->loaded >> sheet & 1) {
		span->end = MIN(span->end, base + run_end(slot->loaded, sheet) * SHEET_BYTES);
		return slot->words + span->start % TILE_BYTES / sizeof(uint64_t);
	}
	if (!reader->failure)
		span->end = MIN(span->end, base + run_end(slot->readable, sheet) * SHEET_BYTES);
	reader->met_swapped |= (slot->swapped & reader_sheets(*span)) != 0;
	return NULL;
}
