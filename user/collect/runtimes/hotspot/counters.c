/* The counters that jstat shows. They are read from memory, since their file in /tmp is often
 * switched off. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "collect/runtimes/hotspot/jvm.h"
#include "collect/runtimes/runtimes.h"

#define MAGIC "\xca\xfe\xc0\xc0"
#define LARGEST_BYTES (2 * MIB) /* the limit of -XX:PerfDataMemorySize */
#define LARGEST_SUM (1ULL << 50)

struct prologue {
	char magic[4];
	uint8_t byte_order, major_version, minor_version, accessible;
	uint32_t used_bytes, overflow_bytes;
	uint64_t modified;
	uint32_t first_entry, entry_count;
};

struct entry {
	uint32_t bytes, name_offset, vector_length;
	uint8_t type, flags, units, variability;
	uint32_t data_offset;
};

enum sum {
	USED,
	EDEN_USED,
	CAPACITY,
	METASPACE_USED,
	METASPACE_CAPACITY,
	COLLECTION_TICKS,
	SUM_COUNT,
};

static const char *const patterns[SUM_COUNT] = {
	[USED] = "sun.gc.generation.?.space.?.used",
	[EDEN_USED] = "sun.gc.generation.0.space.0.used",
	[CAPACITY] = "sun.gc.generation.?.space.?.capacity",
	[METASPACE_USED] = "sun.gc.metaspace.used",
	[METASPACE_CAPACITY] = "sun.gc.metaspace.capacity",
	/* Unlike the count of collections, it changes as one ends. */
	[COLLECTION_TICKS] = "sun.gc.collector.?.time",
};

/* `bytes` has a null after its `size`. */
static void sum_counters(const char *bytes, size_t size, size_t at, int64_t sums[SUM_COUNT])
{
	struct entry entry;
	for (; at + sizeof(entry) <= size; at += entry.bytes) {
		uint64_t value;
		memcpy(&entry, bytes + at, sizeof(entry));
		if (entry.bytes < sizeof(entry) || entry.bytes > size - at)
			return;
		if (entry.type != 'J' || entry.name_offset >= entry.bytes ||
		    entry.data_offset > entry.bytes - sizeof(value))
			continue;
		memcpy(&value, bytes + at + entry.data_offset, sizeof(value));
		for (enum sum sum = 0; sum < SUM_COUNT; sum++)
			if (fnmatch(patterns[sum], bytes + at + entry.name_offset, 0) == 0)
				sums[sum] = (int64_t)((sums[sum] + value) % LARGEST_SUM);
	}
}

const char *jvm_read_counters(struct jvm *jvm, struct runtime_reading *reading)
{
	struct prologue prologue;
	uint64_t address = runtime_read_word(jvm->process, jvm->layout.facts[PERF_PROLOGUE]);
	if (!address)
		return "the JVM keeps no counters; start it without -XX:-UsePerfData";
	if (!runtime_read(jvm->process, address, &prologue, sizeof(prologue)) ||
	    memcmp(prologue.magic, MAGIC, sizeof(prologue.magic)) != 0 ||
	    prologue.used_bytes > LARGEST_BYTES)
		return "the JVM's counters could not be read";

	int64_t sums[SUM_COUNT] = {0};
	char *bytes = memory_new(prologue.used_bytes + 1, 1);
	if (runtime_read(jvm->process, address, bytes, prologue.used_bytes))
		sum_counters(bytes, prologue.used_bytes, prologue.first_entry, sums);
	free(bytes);
	if (!sums[CAPACITY])
		return "the JVM's counters could not be read";

	runtime_reading_add_heap(reading, hotspot_runtime.allocator, sums[USED],
				 MAX(sums[CAPACITY] - sums[USED], 0));
	/* These are first set by a collection. */
	if (sums[METASPACE_USED])
		runtime_reading_add_heap(reading, "jvm-metaspace", sums[METASPACE_USED],
					 MAX(sums[METASPACE_CAPACITY] - sums[METASPACE_USED], 0));
	reading->collection = sums[COLLECTION_TICKS];
	reading->survived_bytes =
		sums[COLLECTION_TICKS] ? MAX(sums[USED] - sums[EDEN_USED], 0) : UNKNOWN;
	return NULL;
}
