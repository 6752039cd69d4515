#include "output/formats/schema.h"

/* Rows for members of RECORD, which each table defines as its struct. */
#define NAMED(key, kind, member) \
	.name = (key), .type = FIELD_##kind, .offset = offsetof(RECORD, member)
#define PLAIN(kind, member) NAMED(#member, kind, member)
#define OBJECT(key, member, inner) NAMED(key, OBJECT, member), .record = &(inner)
#define LIST(key, member, count, inner) \
	NAMED(key, LIST, member), .count_offset = offsetof(RECORD, count), .record = &(inner)
#define DEFINE(name, ...)                                                            \
	const struct record name = {(const struct field[]){__VA_ARGS__},             \
				    COUNT_OF(((const struct field[]){__VA_ARGS__})), \
				    sizeof(RECORD)}

static enum presence has_breakdown(const struct process *process)
{
	const struct resident_breakdown *parts = &process->breakdown;
	const int64_t all[] = {parts->heap_in_use_bytes, parts->heap_free_bytes,
			       parts->mappings_bytes,	 parts->stacks_bytes,
			       parts->files_bytes,	 parts->shared_bytes,
			       parts->other_bytes};
	EACH (part, all, COUNT_OF(all))
		if (*part != UNKNOWN)
			return PRESENCE_VALUE;
	return PRESENCE_NULL;
}

static enum presence has_sizes(const struct process *process)
{
	return snapshot_reason(process, "heap.sizes") ? PRESENCE_NULL : PRESENCE_VALUE;
}

static enum presence has_types(const struct process *process)
{
	return snapshot_reason(process, "heap.types") ? PRESENCE_NULL : PRESENCE_VALUE;
}

static enum presence has_timeline(const struct process *process)
{
	return process->timeline_count ? PRESENCE_VALUE : PRESENCE_OMITTED;
}

static enum presence has_peak(const struct process *process)
{
	return process->peak.time_ms != UNKNOWN ? PRESENCE_VALUE : PRESENCE_OMITTED;
}

// clang-format off
#define RECORD struct frame
DEFINE(schema_frame,
	{PLAIN(TEXT, function)},
	{PLAIN(TEXT, file)},
	{PLAIN(LINE, line)},
	{PLAIN(TEXT, module)},
	{PLAIN(ADDRESS, offset)});
#undef RECORD

#define RECORD struct site
DEFINE(schema_site,
	{PLAIN(CHOICE, kind), .choices = site_kind_names},
	{LIST("stack", frames, frame_count, schema_frame)},
	{PLAIN(FLAG, truncated)},
	{PLAIN(AMOUNT, samples)},
	{PLAIN(AMOUNT, sampled_bytes)},
	{PLAIN(AMOUNT, live_bytes)},
	{PLAIN(AMOUNT, live_blocks)},
	{PLAIN(FLAG, estimated)},
	{PLAIN(AMOUNT, resident_bytes)},
	{PLAIN(REAL, growth_bytes_per_second)},
	{PLAIN(FLAG, suspect)});
#undef RECORD

#define RECORD struct footprint
static DEFINE(footprint,
	{PLAIN(AMOUNT, mapped_bytes)},
	{PLAIN(AMOUNT, resident_bytes)},
	{PLAIN(AMOUNT, anon_bytes)},
	{PLAIN(AMOUNT, file_bytes)},
	{PLAIN(AMOUNT, shmem_bytes)},
	{PLAIN(AMOUNT, swap_bytes)},
	{PLAIN(AMOUNT, peak_resident_bytes)},
	{PLAIN(AMOUNT, proportional_bytes)},
	{PLAIN(REAL, growth_bytes_per_second)});
#undef RECORD

#define RECORD struct resident_breakdown
static DEFINE(breakdown,
	{PLAIN(AMOUNT, heap_in_use_bytes)},
	{PLAIN(AMOUNT, heap_free_bytes)},
	{PLAIN(AMOUNT, mappings_bytes)},
	{PLAIN(AMOUNT, stacks_bytes)},
	{PLAIN(AMOUNT, files_bytes)},
	{PLAIN(AMOUNT, shared_bytes)},
	{PLAIN(AMOUNT, other_bytes)});
#undef RECORD

#define RECORD struct syscall_counts
static DEFINE(syscalls,
	{PLAIN(AMOUNT, mmap)},
	{PLAIN(AMOUNT, munmap)},
	{PLAIN(AMOUNT, mremap)},
	{PLAIN(AMOUNT, brk)},
	{PLAIN(AMOUNT, shmat)},
	{PLAIN(AMOUNT, shmdt)});
#undef RECORD

#define RECORD struct failure
static DEFINE(failure,
	{PLAIN(TEXT, call)},
	{NAMED("errno", TEXT, errno_name)},
	{PLAIN(INTEGER, count)},
	{PLAIN(TEXT, cause)});
#undef RECORD

#define RECORD struct heap_size
static DEFINE(heap_size,
	{PLAIN(INTEGER, size_bytes)},
	{PLAIN(AMOUNT, blocks)},
	{PLAIN(REAL, growth_blocks_per_second)});
#undef RECORD

#define RECORD struct heap_type
static DEFINE(heap_type,
	{PLAIN(TEXT, name)},
	{PLAIN(AMOUNT, blocks)},
	{PLAIN(AMOUNT, bytes)},
	{PLAIN(REAL, growth_blocks_per_second)});
#undef RECORD

#define RECORD struct heap
static DEFINE(heap,
	{PLAIN(TEXT, allocator)},
	{PLAIN(AMOUNT, in_use_bytes)},
	{PLAIN(AMOUNT, free_bytes)},
	{PLAIN(FLAG, estimated)},
	{PLAIN(REAL, age_seconds)},
	{PLAIN(REAL, growth_bytes_per_second)},
	{LIST("sizes", sizes, size_count, heap_size), .presence = has_sizes},
	{LIST("types", types, type_count, heap_type), .presence = has_types});
#undef RECORD

#define RECORD struct tracing
static DEFINE(tracing,
	{PLAIN(CHOICE, mode), .choices = tracing_mode_names},
	{PLAIN(TEXT, reason)},
	{PLAIN(TEXT, hooked)},
	{PLAIN(REAL, overhead_percent)},
	{PLAIN(AMOUNT, allocations)},
	{PLAIN(AMOUNT, frees)},
	{PLAIN(AMOUNT, unmatched_frees)});
#undef RECORD

#define RECORD struct finding
static DEFINE(finding,
	{PLAIN(CHOICE, kind), .choices = finding_kind_names},
	{PLAIN(TEXT, message)});
#undef RECORD

#define RECORD struct module_info
static DEFINE(module,
	{PLAIN(TEXT, name)},
	{PLAIN(TEXT, path)},
	{PLAIN(TEXT, build_id)});
#undef RECORD

#define RECORD struct timeline_point
static DEFINE(timeline_point,
	{NAMED("time", TIME, time_ms)},
	{PLAIN(INTEGER, resident_bytes)},
	{PLAIN(INTEGER, mapped_bytes)},
	{PLAIN(INTEGER, heap_bytes)});
#undef RECORD

#define RECORD struct peak
static DEFINE(peak,
	{NAMED("time", TIME, time_ms)},
	{PLAIN(AMOUNT, heap_bytes)},
	{LIST("sites", sites, site_count, schema_site)});
#undef RECORD

#define RECORD struct process
DEFINE(schema_process,
	{PLAIN(PID, pid)},
	{PLAIN(PID, parent_pid)},
	{NAMED("started", TIME, started_ms)},
	{PLAIN(TEXT, name)},
	{PLAIN(TEXT, executable)},
	{PLAIN(TEXT, cgroup)},
	{LIST("modules", modules, module_count, module)},
	{PLAIN(REASONS, unavailable)},
	{PLAIN(CHOICE, state), .choices = process_state_names},
	{PLAIN(INTEGER, limit_bytes)},
	{PLAIN(INTEGER, limit_used_bytes)},
	{OBJECT("footprint", footprint, footprint)},
	{OBJECT("resident_breakdown", breakdown, breakdown), .presence = has_breakdown},
	{OBJECT("syscalls", syscalls, syscalls)},
	{LIST("failures", failures, failure_count, failure)},
	{OBJECT("heap", heap, heap)},
	{OBJECT("tracing", tracing, tracing)},
	{LIST("sites", sites, site_count, schema_site)},
	{LIST("findings", findings, finding_count, finding)},
	{LIST("timeline", timeline, timeline_count, timeline_point), .presence = has_timeline},
	{OBJECT("peak", peak, peak), .presence = has_peak});
#undef RECORD

#define RECORD __typeof__(((struct observer_info *)NULL)->lost)
static DEFINE(lost,
	{PLAIN(INTEGER, blocks)},
	{PLAIN(INTEGER, stacks)},
	{PLAIN(INTEGER, events)},
	{PLAIN(INTEGER, processes)});
#undef RECORD

#define RECORD struct observer_info
static DEFINE(observer,
	{PLAIN(TEXT, version)},
	{PLAIN(REAL, cpu_percent)},
	{PLAIN(INTEGER, resident_bytes)},
	{PLAIN(INTEGER, map_bytes)},
	{OBJECT("lost", lost, lost)});
#undef RECORD

#define RECORD struct snapshot
DEFINE(schema_snapshot,
	{NAMED("time", TIME, time_ms)},
	{PLAIN(TEXT, host)},
	{PLAIN(TEXT, boot_id)},
	{PLAIN(TEXT, command)},
	{PLAIN(TEXT, base)},
	{OBJECT("observer", observer, observer)},
	{LIST("processes", processes, process_count, schema_process)});
// clang-format on
