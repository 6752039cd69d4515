#include "analysis/suspects.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/attribution.h"
#include "snapshot/headline.h"

/* A function that healthy sites call from this many places allocates for others. */
#define WRAPPER_CALLERS 3

static bool same_location(const struct location *one, const struct location *other)
{
	return one->module == other->module && one->address == other->address;
}

/* How many locations two stacks share at their inner ends, or at their outer. */
static size_t shared_locations(const struct callsite *one, const struct callsite *other, bool outer)
{
	size_t count = 0;
	while (count < MIN(one->location_count, other->location_count) &&
	       same_location(&one->locations[outer ? one->location_count - 1 - count : count],
			     &other->locations[outer ? other->location_count - 1 - count : count]))
		count++;
	return count;
}

static bool is_healthy(const struct subject *subject, const struct callsite *callsite)
{
	const struct site_verdict *verdict = verdicts_on(verdicts_of(subject->image), callsite);
	return verdict->standing == STANDING_CLEAR && !(verdict->rate.per_second > 0);
}

/* Adds to a set of callers, and returns whether that is full. */
static bool add_caller(const struct location *callers[WRAPPER_CALLERS],
		       const struct location *caller)
{
	size_t at = 0;
	while (at < WRAPPER_CALLERS - 1 && callers[at] && !same_location(callers[at], caller))
		at++;
	callers[at] = caller;
	return callers[WRAPPER_CALLERS - 1];
}

/* The inner locations that healthy sites reach from several places. */
static size_t wrapper_locations(const struct subject *subject, const struct callsite *own)
{
	/* For each depth, where the stacks that part from this one there come from. */
	const struct location *callers[MAX_FRAMES + 1][WRAPPER_CALLERS] = {0};
	size_t count = 0;
	for (const struct callsite *other = subject->image->profile.callsites.table; other;
	     other = other->hh.next) {
		size_t depth = shared_locations(own, other, false);
		if (!depth || depth > MAX_FRAMES || depth == other->location_count ||
		    depth == own->location_count || !is_healthy(subject, other))
			continue;
		if (add_caller(callers[depth], &other->locations[depth]))
			count = MAX(count, depth);
	}
	return count;
}

/* The outer locations that half of the healthy sites of its threads pass through as well, such as
 * an event loop's. */
static size_t trunk_locations(const struct subject *subject, const struct callsite *own)
{
	size_t sharing[MAX_FRAMES + 1] = {0}, all = 0, depth = MAX_FRAMES;
	for (const struct callsite *other = subject->image->profile.callsites.table; other;
	     other = other->hh.next) {
		size_t shared = MIN(shared_locations(own, other, true), MAX_FRAMES);
		if (shared > 2 && other->kind == own->kind && is_healthy(subject, other)) {
			sharing[shared]++;
			all++;
		}
	}
	for (size_t deeper = sharing[depth]; depth && 2 * deeper <= all;)
		deeper += sharing[--depth];
	return MIN(depth, own->location_count - 1);
}

/* The first frame of a location; inlined functions give it several. */
static size_t frame_at(const struct site *site, const struct callsite *callsite, size_t location)
{
	size_t frame = 0;
	for (size_t passed = 0; passed <= location && passed < callsite->location_count; passed++)
		for (size_t next = frame; next < site->frame_count; next++)
			if (site->frames[next].offset == callsite->locations[passed].address) {
				frame = next;
				break;
			}
	return location < callsite->location_count ? frame : site->frame_count;
}

/* Where the frames begin that many of the program's sites have, and that tell none from another. */
static size_t trunk_frame(const struct subject *subject, size_t index)
{
	const struct site *site = &subject->process->sites[index];
	const struct callsite *callsite = subject->callsites[index];
	size_t trunk = frame_at(site, callsite,
				callsite->location_count - trunk_locations(subject, callsite));
	for (size_t frame = 1; frame < trunk; frame++)
		if (frame + 1 < site->frame_count && headline_is_start(&site->frames[frame + 1]))
			return frame;
	return trunk;
}

static bool same_module(const struct frame *one, const struct frame *other)
{
	return one->module && other->module && strcmp(one->module, other->module) == 0;
}

size_t suspects_wrapper_frames(const struct subject *subject, size_t index)
{
	const struct site *site = &subject->process->sites[index];
	const struct callsite *callsite = subject->callsites[index];
	size_t trunk = trunk_frame(subject, index);
	size_t first = frame_at(site, callsite, wrapper_locations(subject, callsite));
	first = first < trunk ? first : 0;
	size_t unnamed = SIZE_MAX; /* the first since the last wrapper */
	for (size_t at = first; at <= trunk && at < site->frame_count; at++) {
		const struct frame *frame = &site->frames[at];
		if (frame->function && headline_is_wrapper(frame))
			unnamed = SIZE_MAX;
		else if (frame->function)
			/* A name in the same file says more than an address. */
			return unnamed == SIZE_MAX || (at < trunk && same_module(frame, frame - 1))
				       ? at
				       : unnamed;
		else
			unnamed = MIN(unnamed, at);
	}
	return unnamed == SIZE_MAX ? first : unnamed;
}

static bool same_function(const struct frame *one, const struct frame *other)
{
	if (one->function && other->function)
		return strcmp(one->function, other->function) == 0;
	return one->offset == other->offset && same_module(one, other);
}

static bool passes_through(const struct site *site, const struct frame *frame)
{
	EACH (own, site->frames, site->frame_count)
		if (same_function(own, frame))
			return true;
	return false;
}

struct merging {
	const struct subject *subject;
	bool *is_open; /* for each site: a suspect that has no cause yet */
};

static const struct site_verdict *verdict_at(const struct subject *subject, size_t index)
{
	return verdicts_on(verdicts_of(subject->image), subject->callsites[index]);
}

static double rate_through(const struct merging *merging, const struct frame *frame)
{
	const struct process *process = merging->subject->process;
	double per_second = 0;
	for (size_t index = 0; index < process->site_count; index++)
		if (merging->is_open[index] && passes_through(&process->sites[index], frame))
			per_second += process->sites[index].growth_bytes_per_second;
	return per_second;
}

/* The rates' errors come mostly from one census, so they add up. */
static void add_site(struct leak *leak, const struct site *site, const struct site_verdict *verdict)
{
	leak->site_count++;
	leak->rate.per_second += verdict->rate.per_second;
	leak->rate.low += verdict->rate.low;
	leak->rate.high += verdict->rate.high;
	leak->share = fmin(leak->share + verdict->share, 1);
	leak->since_ns = MIN(leak->since_ns, verdict->since_ns);
	leak->live_bytes += MAX(site->live_bytes, 0);
	leak->resident_bytes = leak->resident_bytes == UNKNOWN || site->resident_bytes == UNKNOWN
				       ? UNKNOWN
				       : leak->resident_bytes + site->resident_bytes;
	leak->estimated |= site->estimated;
}

/* Other stacks may pass through only the outer call, so the inner one tells nothing of them. */
static bool is_inner_call(const struct site *site, const struct frame *frame)
{
	for (const struct frame *outer = frame + 1; outer < site->frames + site->frame_count;
	     outer++)
		if (same_function(outer, frame))
			return true;
	return false;
}

static bool may_name(const struct site *site, const struct frame *frame,
		     const struct frame *headline)
{
	return frame == headline ||
	       (frame->function && !frame->is_library && !frame->language == !headline->language &&
		!headline_is_wrapper(frame) && !is_inner_call(site, frame));
}

/* Goes outwards from the site's own headline, as far as the trunk. */
static struct leak leak_of(struct merging *merging, size_t first)
{
	const struct subject *subject = merging->subject;
	const struct site *site = &subject->process->sites[first];
	const struct frame *headline = headline_frame(site), *widest = headline;
	const struct frame *trunk = &site->frames[trunk_frame(subject, first)];
	double most = rate_through(merging, headline);
	for (const struct frame *frame = headline + 1; frame < trunk; frame++) {
		double per_second =
			may_name(site, frame, headline) ? rate_through(merging, frame) : 0;
		if (per_second > most) {
			most = per_second;
			widest = frame;
		}
	}
	struct leak leak = {headline, site, .since_ns = INT64_MAX};
	while (!may_name(site, leak.frame, headline) ||
	       rate_through(merging, leak.frame) < MOST_OF_CAUSE * most)
		leak.frame++;
	for (size_t index = first; index < subject->process->site_count; index++) {
		const struct site *other = &subject->process->sites[index];
		if (merging->is_open[index] && other->kind == site->kind &&
		    (passes_through(other, widest) || passes_through(other, leak.frame))) {
			merging->is_open[index] = false;
			add_site(&leak, other, verdict_at(subject, index));
		}
	}
	return leak;
}

static int fastest_first(const void *left, const void *right)
{
	const struct leak *a = left, *b = right;
	return (a->rate.per_second < b->rate.per_second) -
	       (a->rate.per_second > b->rate.per_second);
}

size_t suspects_merge(const struct subject *subject, struct leak leaks[LEAKS_MAX])
{
	const struct process *process = subject->process;
	struct merging merging = {subject, memory_new(process->site_count, sizeof(bool))};
	for (size_t index = 0; index < process->site_count; index++)
		merging.is_open[index] = process->sites[index].suspect &&
					 process->sites[index].frame_count &&
					 subject->callsites[index];
	size_t count = 0;
	for (size_t index = 0; index < process->site_count && count < LEAKS_MAX; index++)
		if (merging.is_open[index])
			leaks[count++] = leak_of(&merging, index);
	free(merging.is_open);
	qsort(leaks, count, sizeof(*leaks), fastest_first);
	while (count > 1 &&
	       leaks[count - 1].rate.per_second < FURTHER_CAUSE * leaks->rate.per_second)
		count--;
	return count;
}
