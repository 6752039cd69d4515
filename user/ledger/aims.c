#include "ledger/aims.h"

#include <stdlib.h>

#include "base/memory.h"

static struct aim *aim_for(struct aims *aims, int64_t size_bytes)
{
	struct aim *oldest = aims->list;
	EACH (aim, aims->list, aims->count) {
		if (aim->size_bytes == size_bytes)
			return aim;
		oldest = aim->latest_ns < oldest->latest_ns ? aim : oldest;
	}
	struct aim *aim = aims->count < AIMS_MAX ? APPEND(aims->list, aims->count) : oldest;
	free(aim->callers);
	*aim = (struct aim){.size_bytes = size_bytes};
	return aim;
}

void aims_note_call(struct aims *aims, int64_t size_bytes, uint64_t site_key, int64_t calls)
{
	struct aim *aim = aim_for(aims, size_bytes);
	aim->calls += calls;
	EACH (caller, aim->callers, aim->caller_count)
		if (caller->site_key == site_key) {
			caller->calls += calls;
			return;
		}
	if (aim->caller_count < AIM_CALLERS_MAX)
		*APPEND(aim->callers, aim->caller_count) = (struct aim_caller){site_key, calls};
}

void aims_note_interval(struct aims *aims, int64_t size_bytes, int64_t now_ns, int64_t open_ns,
			bool was_flooded)
{
	struct aim *aim = aim_for(aims, size_bytes);
	aim->open_ns += open_ns;
	aim->latest_ns = now_ns;
	aim->intervals++;
	aim->floods += was_flooded;
}

const struct aim *aims_find(const struct aims *aims, int64_t size_bytes)
{
	EACH (aim, aims->list, aims->count)
		if (aim->size_bytes == size_bytes)
			return aim;
	return NULL;
}

void aims_clear(struct aims *aims)
{
	EACH (aim, aims->list, aims->count)
		free(aim->callers);
	free(aims->list);
	*aims = (struct aims){0};
}
