#include "analysis/leaks.h"

#include <math.h>

#include "analysis/survival.h"

/* Each takes a kibibyte. */
#define MOST_TRENDS 8192
#define SMALLEST_SUSPECT_SHARE 0.04
#define SHARING_PASSES 4
#define SMALLEST_GAIN_SHARE 0.4
#define CLEAR_GAIN_SHARE 0.7
/* glibc serves smaller blocks from its caches, so the call that extends the heap is any call. */
#define LARGE_BLOCK_BYTES 1100
/* After a change of mode, the last verdict stands until there is evidence for a new one. */
#define VERDICT_GRACE_NS (20 * SECOND)

struct judgement {
	struct image *image;
	int64_t now_ns;
	bool exact, in_grace;
	double unexplained_per_second; /* of the heap's rise */
	size_t trends;
};

static bool is_rising(const struct image *image)
{
	return trend_rise(&image->sizes.private_bytes).per_second ||
	       trend_rise(&image->sizes.heap_bytes).per_second ||
	       trend_rise(&image->sizes.mapped_bytes).per_second;
}

bool leaks_deserves_attention(const struct image *image)
{
	return is_rising(image) || trend_is_climbing(&image->sizes.private_bytes) ||
	       trend_is_climbing(&image->sizes.heap_bytes) ||
	       trend_is_climbing(&image->sizes.mapped_bytes);
}

static void note(struct judgement *judgement, struct trend *trend, int64_t value)
{
	judgement->trends += trend->history != NULL;
	if (trend->history || judgement->trends < MOST_TRENDS)
		trend_note(trend, judgement->now_ns, value);
}

static void accuse(struct judgement *judgement, struct callsite *callsite, double per_second)
{
	callsite->verdict.suspect = callsite->location_count > 0;
	callsite->verdict.growth_bytes_per_second = per_second;
	if (callsite->kind == SITE_HEAP)
		judgement->unexplained_per_second -= per_second;
}

/* Returns how fast the mappings that leak grow. */
static double judge_mappings(struct judgement *judgement)
{
	struct image *image = judgement->image;
	/* A site that replaces mappings made before we came grows only in our books. */
	double process_per_second = trend_rise(&image->sizes.mapped_bytes).per_second, leaked = 0;
	for (struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next) {
		note(judgement, &callsite->range_trend, callsite->ranges.all.bytes);
		if (callsite->kind != SITE_MAPPING)
			continue;
		callsite->verdict =
			(struct verdict){callsite->ranges.all, trend_slope(&callsite->range_trend),
					 .estimated = image->profile.ranges_doubtful};
		double per_second = trend_rise(&callsite->range_trend).per_second;
		if (per_second &&
		    (process_per_second || trend_gain(&image->sizes.mapped_bytes, 30) >=
						   trend_gain(&callsite->range_trend, 30) / 2))
			accuse(judgement, callsite, per_second);
		leaked += per_second;
	}
	return leaked;
}

/* By the census if it can tell; otherwise by what the mappings leave of the process's growth. */
static struct rise find_heap_rise(const struct image *image, double mappings_per_second,
				  int64_t now_ns)
{
	struct rise rise = trend_rise(&image->sizes.heap_bytes);
	if (rise.per_second)
		return rise;
	rise = trend_rise(&image->sizes.private_bytes);
	double left = rise.per_second - mappings_per_second;
	const struct heap_survey *survey = &image->census.survey;
	double due = left * rise.seconds / 4;
	bool census_denies = survey->taken_ns && !survey->unavailable &&
			     (double)(now_ns - survey->taken_ns) < rise.seconds * SECOND / 4 &&
			     (double)(trend_gain(&image->sizes.heap_bytes, rise.seconds) +
				      4 * survey->error_bytes) < due;
	return left < rise.per_second / 4 || census_denies ? (struct rise){0}
							   : (struct rise){left, rise.seconds};
}

/* A site that replaces blocks allocated before we came also grows only in our books. It shows by
 * outgrowing the heap, or by freeing blocks of its own as well. */
static bool may_be_turnover(const struct image *image, const struct callsite *callsite)
{
	const struct amount *live = &callsite->exact.live;
	double per_second = trend_slope(&callsite->exact_trend);
	double blocks_per_second = per_second * (double)live->blocks / (double)MAX(live->bytes, 1);
	double unmatched_per_second = trend_slope(&image->sizes.unmatched_frees);
	return image->profile.exact.epoch &&
	       unmatched_per_second > fmax(blocks_per_second / 2, 0) &&
	       (trend_rise(&callsite->exact_trend).per_second >
			2 * image->sizes.heap_rise.per_second ||
		callsite->exact.calls.blocks > live->blocks + live->blocks / 8);
}

static void judge_certain(struct judgement *judgement, struct callsite *callsite)
{
	const struct image *image = judgement->image;
	const struct trend *trend =
		judgement->exact ? &callsite->exact_trend : &callsite->range_trend;
	struct amount live =
		judgement->exact ? callsite->exact.live : callsite->ranges.whole_blocks;
	if (!judgement->exact || callsite->exact_trend.noted_ns < image->profile.exact.since_ns)
		trend_clear(&callsite->exact_trend);
	if (judgement->exact)
		note(judgement, &callsite->exact_trend, live.bytes);

	struct verdict last = callsite->verdict;
	bool measurable = judgement->exact || 2 * live.bytes > callsite->ranges.all.bytes;
	callsite->verdict =
		(struct verdict){live, measurable ? trend_slope(trend) : NAN,
				 .estimated = !judgement->exact || callsite->samples.held};
	double per_second = measurable ? trend_rise(trend).per_second : 0;
	if (per_second && !may_be_turnover(image, callsite) &&
	    (judgement->exact || is_rising(image)))
		accuse(judgement, callsite, per_second);
	else if (last.suspect && judgement->in_grace && is_rising(image))
		accuse(judgement, callsite, last.growth_bytes_per_second);
}

static bool is_unexplained(const struct judgement *judgement)
{
	double rise = judgement->image->sizes.heap_rise.per_second;
	return rise && judgement->unexplained_per_second > rise / 3;
}

static double cost_per_byte(const struct survival *survival)
{
	return (double)MAX(survival->lasting_cost, 1) / (double)MAX(survival->lasting.bytes, 1);
}

static double leaked_cost(const struct survival *survival)
{
	return survival->callsite->verdict.suspect
		       ? 0
		       : survival->leaked_bytes * cost_per_byte(survival);
}

/* The growth that each sampled byte stands for. What some callsites cannot take goes to the rest.
 */
static double growth_per_cost(double per_second, const struct survival *survivals, size_t count)
{
	double scale = 0;
	for (int pass = 0; pass < SHARING_PASSES; pass++) {
		double left = per_second, cost = 0;
		EACH (survival, survivals, count) {
			if (leaked_cost(survival) * scale > survival->most_cost_per_second)
				left -= survival->most_cost_per_second;
			else
				cost += leaked_cost(survival);
		}
		scale = cost ? fmax(left / cost, scale) : scale;
	}
	return scale;
}

/* Windows slow the target, so samples tell only shares. The measured growth gives the size. */
static void share_growth(struct judgement *judgement, const struct survival *survivals,
			 size_t count)
{
	double per_second = judgement->unexplained_per_second, left = per_second;
	double scale = growth_per_cost(per_second, survivals, count);
	EACH (survival, survivals, count) {
		double share = fmin(leaked_cost(survival) * scale, survival->most_cost_per_second);
		left -= share;
		if (share > per_second * SMALLEST_SUSPECT_SHARE)
			accuse(judgement, survival->callsite, share / cost_per_byte(survival));
	}
	judgement->unexplained_per_second = left;
}

static const struct survival *survival_of(const struct callsite *callsite,
					  const struct survival *survivals, size_t count)
{
	static const struct survival unsampled;
	EACH (survival, survivals, count)
		if (survival->callsite == callsite)
			return survival;
	return &unsampled;
}

/* What a callsite has gained during the heap's rise, if that can be taken for its own growth. */
static int64_t telling_gain(const struct judgement *judgement, const struct callsite *callsite,
			    const struct survival *survivals, size_t count)
{
	const struct image *image = judgement->image;
	struct rise rise = image->sizes.heap_rise;
	if (judgement->exact)
		return trend_gain(&callsite->exact_trend, rise.seconds);
	const struct survival *survival = survival_of(callsite, survivals, count);
	bool whole = 2 * callsite->ranges.whole_blocks.bytes > callsite->ranges.all.bytes;
	bool extents_tell = !code_uses_glibc(&image->code) ||
			    survival_growth_share(image, rise, LARGE_BLOCK_BYTES) > 0.5;
	return whole || (extents_tell ? !survival->churns : survival->kept_share > 0.5)
		       ? trend_gain(&callsite->range_trend, rise.seconds)
		       : 0;
}

/* The last resort is whoever holds what the heap has gained: a buffer that doubles, or a large
 * block too rare for windows that makes the allocator ask for more. */
static void follow_the_gain(struct judgement *judgement, const struct survival *survivals,
			    size_t count)
{
	struct image *image = judgement->image;
	double per_second = judgement->unexplained_per_second;
	int64_t least_gain =
		(int64_t)(per_second * image->sizes.heap_rise.seconds * SMALLEST_GAIN_SHARE);
	int64_t best_gain = least_gain, all_gains = 0;
	struct callsite *best = NULL;
	for (struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next) {
		if (callsite->kind != SITE_HEAP || callsite->verdict.suspect ||
		    !(judgement->exact || callsite->ranges.all.bytes))
			continue;
		int64_t gain = telling_gain(judgement, callsite, survivals, count);
		if (may_be_turnover(image, callsite))
			gain = MIN(gain, least_gain + 1);
		else
			all_gains += MAX(gain, 0);
		if (gain > best_gain) {
			best = callsite;
			best_gain = gain;
		}
	}
	if (!best || judgement->now_ns - image->profile.began_ns < SURVIVAL_SHORTEST_NS)
		return;
	/* A large temporary also extends a heap that another site fills, so a near tie tells
	 * nothing. */
	double share = (double)best_gain / (double)MAX(all_gains, best_gain);
	if (!judgement->exact && !best->ranges.whole_blocks.bytes && share < CLEAR_GAIN_SHARE)
		return;
	accuse(judgement, best, per_second * share);
	if (!judgement->exact)
		best->verdict.live = (struct amount){best->ranges.all.bytes,
						     best->ranges.whole_blocks.blocks
							     ? best->ranges.whole_blocks.blocks
							     : UNKNOWN};
}

static int64_t gained_bytes(const struct image *image, int64_t mapping_bytes)
{
	if (image->sizes.first_heap_bytes != UNKNOWN && image->sizes.heap_bytes.noted_ns)
		return image->sizes.heap_bytes.value - image->sizes.first_heap_bytes;
	return image->sizes.first_private_bytes == UNKNOWN
		       ? 0
		       : image->sizes.private_bytes.value - image->sizes.first_private_bytes -
				 mapping_bytes;
}

static bool holds_gain(const struct survival *survival, bool any_suspect)
{
	if (survival->callsite->ranges.whole_blocks.bytes >= survival->lasting.bytes)
		return false;
	return any_suspect ? survival->callsite->verdict.suspect
			   : survival->kept_share > 0.5 && survival->callsite->samples.held >= 8;
}

static double claim_of(const struct survival *survival)
{
	const struct verdict *verdict = &survival->callsite->verdict;
	return verdict->suspect ? verdict->growth_bytes_per_second * cost_per_byte(survival)
				: (double)survival->lasting_cost;
}

/* What the heap has gained, and no callsite is known to hold, goes to those that keep their blocks.
 */
static void estimate_live(const struct judgement *judgement, const struct survival *survivals,
			  size_t count)
{
	struct image *image = judgement->image;
	int64_t mapping_bytes = 0, certain_bytes = 0;
	bool any_suspect = false;
	for (struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next) {
		if (callsite->kind == SITE_HEAP)
			certain_bytes += callsite->verdict.live.bytes;
		else
			mapping_bytes += MAX(callsite->ranges.resident_bytes, 0);
		any_suspect |= callsite->kind == SITE_HEAP && callsite->verdict.suspect;
	}
	double held = 0, gained = (double)gained_bytes(image, mapping_bytes);
	if (any_suspect && is_unexplained(judgement))
		gained *= 1 - judgement->unexplained_per_second / image->sizes.heap_rise.per_second;
	gained -= (double)certain_bytes;
	EACH (survival, survivals, count) {
		if (holds_gain(survival, any_suspect))
			held += claim_of(survival);
		else if (!survival->callsite->ranges.whole_blocks.bytes)
			gained -= (double)survival->lasting_cost;
	}
	EACH (survival, survivals, count) {
		struct amount *live = &survival->callsite->verdict.live;
		bool scaled = holds_gain(survival, any_suspect);
		if ((!scaled && survival->callsite->ranges.whole_blocks.bytes &&
		     !image->profile.exact.epoch) ||
		    live->blocks == UNKNOWN)
			continue;
		survival->callsite->verdict.unscaled = !scaled &&
						       survival->lasting.bytes > live->bytes &&
						       survival->callsite->samples.from_windows &&
						       !survival->callsite->verdict.suspect;
		double share = scaled ? gained * claim_of(survival) / held : 0;
		double scale = fmax(share / (double)MAX(survival->lasting_cost, 1), 1);
		live->bytes += (int64_t)((double)survival->lasting.bytes * scale);
		live->blocks += (int64_t)((double)survival->lasting.blocks * scale);
	}
}

void leaks_judge(struct image *image, bool traced, int64_t now_ns)
{
	if (!traced) {
		double mappings_per_second = 0;
		for (struct callsite *callsite = image->profile.callsites.table; callsite;
		     callsite = callsite->hh.next) {
			callsite->verdict.suspect &= is_rising(image);
			callsite->verdict.estimated = true;
			if (!callsite->verdict.suspect)
				callsite->verdict.growth_bytes_per_second = NAN;
			else if (callsite->kind == SITE_MAPPING)
				mappings_per_second += callsite->verdict.growth_bytes_per_second;
		}
		image->sizes.heap_rise = find_heap_rise(image, mappings_per_second, now_ns);
		return;
	}
	struct judgement judgement = {
		image, now_ns, .exact = image->profile.exact.epoch,
		.in_grace = now_ns - MAX(image->profile.exact.since_ns, image->profile.began_ns) <
			    VERDICT_GRACE_NS};
	image->sizes.heap_rise = find_heap_rise(image, judge_mappings(&judgement), now_ns);
	judgement.unexplained_per_second = image->sizes.heap_rise.per_second;
	for (struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next)
		if (callsite->kind == SITE_HEAP)
			judge_certain(&judgement, callsite);

	size_t count;
	struct survival *survivals = survival_weigh(image, image->sizes.heap_rise, now_ns, &count);
	if (is_unexplained(&judgement))
		share_growth(&judgement, survivals, count);
	if (is_unexplained(&judgement))
		follow_the_gain(&judgement, survivals, count);
	estimate_live(&judgement, survivals, count);
	free(survivals);
}
