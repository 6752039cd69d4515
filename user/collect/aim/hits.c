#include "collect/aim/hits.h"

/* One call hits at several instructions, each once. Threads that take turns are counted too often,
 * which can only weaken a claim against another site. */
static bool continues_call(const struct watchpoints_record *record, const struct aim_record *hit,
			   uint64_t site_key)
{
	bool is_same = record->call.tid == hit->header.tid && record->call.site_key == site_key &&
		       record->call.place_count < WATCHPOINT_MOST_PLACES;
	EACH (place, record->call.places, record->call.place_count)
		is_same &= *place != hit->pc;
	return is_same;
}

void hits_take(struct image *image, const struct aim_record *hit)
{
	struct watchpoints_record *record = &image->watchpoints;
	const struct callsite *callsite = profile_callsite(&image->profile, hit->stack, SITE_HEAP);
	profile_forget_stack(&image->profile, hit->stack);
	if (callsite->kind != SITE_HEAP) {
		record->call.tid = 0;
		return;
	}
	if (!continues_call(record, hit, callsite->key)) {
		record->call.tid = hit->header.tid;
		record->call.site_key = callsite->key;
		record->call.place_count = 0;
		aims_note_call(&image->aims, (int64_t)hit->size_bytes, callsite->key, 1);
	}
	record->call.places[record->call.place_count++] = hit->pc;
}
