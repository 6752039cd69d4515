#include "analysis/survival.h"

#include <math.h>

#include "collect/census/chunk.h"

#define SIZE_CLASSES 256
/* The rise is cut into an older band, a newer band, and what is too young to judge. */
#define OLD_BAND_END 0.55
#define NEW_BAND_END 0.12
#define FEWEST_PER_BAND 3
/* A callsite that keeps all needs only one in each band, and this many in both. */
#define FEWEST_OF_KEEPER 4
/* A callsite "keeps all" if no more of its samples than this have ended or changed. */
#define KEEPS_ALL_LOSS 0.08
/* Up to a quarter of a churning callsite's samples are never seen to end. */
#define SMALLEST_DOUBTFUL_SHARE 0.33
/* Of those whose addresses a leak took over, a few look untouched by chance. */
#define SMALLEST_UNTOUCHED_SHARE 0.2
#define FEWEST_TO_CHURN 20
#define PAGE_BYTES 4096
/* A busy heap creeps by less than this as its caches fill. */
#define SMALLEST_GAIN_BYTES (64 * KIB)

enum band {
	OLD,
	NEW,
	BANDS
};

/* Only untouched samples count at first. Failing that, all that were not seen to end do. */
enum proof {
	UNTOUCHED,
	NOT_ENDED
};

struct evidence {
	struct survival *survival;
	int64_t changed;
	bool keeps_all, steady, outruns_frees;
	int64_t samples[BANDS];
	int64_t not_ended; /* in both bands, whatever the proof */
	double blocks[BANDS];
	int64_t smallest, largest; /* chunk sizes */
	double touched_bytes; /* of the samples in both bands: the least that they keep resident */
	int64_t unexplained;  /* of those samples, how many no rival explains */
};

struct scales {
	struct image *image;
	struct evidence *evidence;
	size_t count;
	int64_t edges_ns[BANDS + 1];
	struct rise heap_rise;
	bool glibc;
	enum proof proof;
	bool growing[SIZE_CLASSES];
	double best_share[SIZE_CLASSES];
};

/* Four to each doubling, as allocators have them; never the first or last. */
static int size_class(int64_t size)
{
	uint64_t bytes = (uint64_t)MAX(size, 8) + 8;
	int bits = 63 - __builtin_clzll(bytes);
	return MIN(4 * bits + (int)(bytes >> (bits - 2) & 3), SIZE_CLASSES - 2);
}

/* What a block takes of the heap. Only glibc's have a header. */
static int64_t cost_of(const struct scales *scales, int64_t size)
{
	return scales->glibc ? (int64_t)chunk_for_request(size) : MAX(roundup(size, 16), 8);
}

static double size_growth(const struct heap_size *size)
{
	return size->growth_blocks_per_second > 0
		       ? size->growth_blocks_per_second * (double)size->size_bytes
		       : 0;
}

double survival_growth_share(const struct image *image, struct rise heap_rise, int64_t size)
{
	double all = 0, large = 0;
	EACH (row, image->census.survey.heap.sizes, image->census.survey.heap.size_count) {
		all += size_growth(row);
		large += row->size_bytes >= size ? size_growth(row) : 0;
	}
	return all >= heap_rise.per_second / 2 && all > 0 ? large / all : NAN;
}

/* Where the census has seen which sizes grow, blocks of other sizes are not the leak. */
static void find_growing_sizes(struct scales *scales)
{
	struct rise heap_rise = scales->heap_rise;
	const struct heap *heap = &scales->image->census.survey.heap;
	bool known = !isnan(survival_growth_share(scales->image, heap_rise, 0));
	memset(scales->growing, !known, sizeof(scales->growing));
	EACH (row, heap->sizes, heap->size_count)
		if (size_growth(row) >= heap_rise.per_second / 200)
			memset(&scales->growing[size_class(row->size_bytes) - 2], true, 4);
}

static bool may_be_live(const struct sample *sample)
{
	return !sample->changed || sample->callsite->evidence->keeps_all;
}

static bool is_weighed(const struct scales *scales, const struct sample *sample)
{
	return sample->checked_ns && scales->growing[size_class(sample->size)];
}

static bool counts(const struct scales *scales, const struct sample *sample)
{
	const struct evidence *evidence = sample->callsite->evidence;
	return is_weighed(scales, sample) &&
	       (scales->proof == NOT_ENDED ||
		(!sample->changed && (sample->as_born || evidence->keeps_all)));
}

static enum band band_of(const struct scales *scales, const struct sample *sample)
{
	for (enum band band = OLD; band < BANDS; band++)
		if (sample->born_ns >= scales->edges_ns[band] &&
		    sample->born_ns < scales->edges_ns[band + 1])
			return band;
	return BANDS;
}

static void sum_lasting(struct scales *scales)
{
	struct sample *samples = scales->image->profile.samples.table;
	for (struct sample *sample = samples; sample; sample = sample->hh.next)
		sample->callsite->evidence->changed += sample->changed;
	EACH (evidence, scales->evidence, scales->count) {
		const struct callsite *callsite = evidence->survival->callsite;
		double died = (double)callsite->samples.died /
			      (double)MAX(callsite->samples.admitted, callsite->samples.died + 1);
		double changed = (double)evidence->changed / (double)MAX(callsite->samples.held, 1);
		evidence->keeps_all = died + changed <= KEEPS_ALL_LOSS;
		evidence->survival->churns =
			callsite->samples.offered >= FEWEST_TO_CHURN && died > 0.5;
	}
	for (struct sample *sample = samples; sample; sample = sample->hh.next) {
		struct evidence *evidence = sample->callsite->evidence;
		if (may_be_live(sample)) {
			evidence->survival->lasting.bytes += sample->size * sample->weight;
			evidence->survival->lasting.blocks += sample->weight;
			evidence->survival->lasting_cost +=
				cost_of(scales, sample->size) * sample->weight;
		}
		if (!sample->changed && (sample->as_born || evidence->keeps_all))
			evidence->survival->kept_share +=
				(double)sample->weight / (double)sample->callsite->samples.offered;
	}
}

/* Churn dies off with age, and warm-up stops. A leak leaves as much from one time as another. */
static void judge_steadiness(const struct scales *scales, struct evidence *evidence, int64_t now_ns)
{
	double per_second[BANDS];
	for (enum band band = OLD; band < BANDS; band++)
		per_second[band] = evidence->blocks[band] * SECOND /
				   (double)(scales->edges_ns[band + 1] - scales->edges_ns[band]);
	int64_t fewest = MIN(evidence->samples[OLD], evidence->samples[NEW]);
	double luck = 2 / sqrt((double)MAX(fewest, 1));
	bool enough = fewest >= FEWEST_PER_BAND ||
		      (evidence->keeps_all && fewest &&
		       evidence->samples[OLD] + evidence->samples[NEW] >= FEWEST_OF_KEEPER);
	evidence->steady = enough && per_second[OLD] * (1 + luck) >= 0.7 * per_second[NEW] &&
			   per_second[NEW] * (1 + luck) >= 0.25 * per_second[OLD];

	/* Samples are only some of a callsite's blocks, so they cannot outgrow the heap. */
	double seconds = (double)(scales->edges_ns[BANDS] - scales->edges_ns[OLD]) / SECOND;
	evidence->steady &= evidence->touched_bytes <= 2 * scales->heap_rise.per_second * seconds;

	/* No callsite can keep many more blocks than were allocated and not freed. */
	const struct counts *calls = &scales->image->process->record.counts;
	double kept = per_second[OLD] * (double)(now_ns - scales->image->profile.began_ns) / SECOND;
	double surplus = fmax((double)calls->allocations - (double)calls->frees, 0);
	evidence->outruns_frees = kept > 2 * surplus + 4 * sqrt((double)calls->allocations);
}

static double share_of(const struct scales *scales, const struct evidence *evidence)
{
	const struct callsite *callsite = evidence->survival->callsite;
	if (scales->proof == UNTOUCHED)
		return evidence->survival->kept_share;
	return 1 - (double)callsite->samples.died /
			   (double)MAX(callsite->samples.admitted, callsite->samples.died + 1);
}

static void find_steady(struct scales *scales, int64_t now_ns)
{
	EACH (evidence, scales->evidence, scales->count)
		*evidence = (struct evidence){evidence->survival, .keeps_all = evidence->keeps_all};
	for (struct sample *sample = scales->image->profile.samples.table; sample;
	     sample = sample->hh.next) {
		enum band band = band_of(scales, sample);
		sample->callsite->evidence->not_ended += band < BANDS && is_weighed(scales, sample);
		if (band < BANDS && counts(scales, sample)) {
			struct evidence *evidence = sample->callsite->evidence;
			int64_t cost = cost_of(scales, sample->size);
			evidence->smallest =
				evidence->largest ? MIN(evidence->smallest, cost) : cost;
			evidence->largest = MAX(evidence->largest, cost);
			evidence->samples[band]++;
			evidence->blocks[band] += (double)sample->weight;
			evidence->touched_bytes +=
				(double)(MIN(sample->size, PAGE_BYTES) * sample->weight);
		}
	}
	bool any_credible = false;
	EACH (evidence, scales->evidence, scales->count) {
		judge_steadiness(scales, evidence, now_ns);
		if (scales->proof == NOT_ENDED)
			evidence->steady &= share_of(scales, evidence) >= SMALLEST_DOUBTFUL_SHARE;
		else
			evidence->steady &=
				(double)(evidence->samples[OLD] + evidence->samples[NEW]) >=
				SMALLEST_UNTOUCHED_SHARE * (double)evidence->not_ended;
		any_credible |= evidence->steady && !evidence->outruns_frees;
	}
	EACH (evidence, scales->evidence, scales->count)
		evidence->steady &=
			!evidence->outruns_frees ||
			(!any_credible && scales->proof == UNTOUCHED && evidence->keeps_all);
}

/* Among callsites of one size, the one that keeps most may have the others' old addresses. */
static bool credit_leaks(struct scales *scales)
{
	struct sample *samples = scales->image->profile.samples.table;
	memset(scales->best_share, 0, sizeof(scales->best_share));
	for (struct sample *sample = samples; sample; sample = sample->hh.next) {
		const struct evidence *evidence = sample->callsite->evidence;
		bool rival =
			evidence->steady || (scales->proof == NOT_ENDED && evidence->keeps_all &&
					     sample->callsite->samples.held > 1);
		if (rival && sample->born_ns >= scales->edges_ns[OLD] && counts(scales, sample))
			EACH (best, &scales->best_share[size_class(sample->size) - 1], 3)
				*best = fmax(*best, share_of(scales, evidence));
	}
	for (struct sample *sample = samples; sample; sample = sample->hh.next) {
		struct evidence *evidence = sample->callsite->evidence;
		bool explained =
			!evidence->keeps_all && scales->best_share[size_class(sample->size)] >
							1.15 * share_of(scales, evidence);
		if (evidence->steady && !explained && band_of(scales, sample) < BANDS &&
		    counts(scales, sample)) {
			evidence->survival->leaked_bytes += (double)(sample->size * sample->weight);
			evidence->unexplained++;
		}
	}
	/* A rival with few samples leaves gaps among its sizes. */
	bool any = false;
	EACH (evidence, scales->evidence, scales->count) {
		int64_t counted = evidence->samples[OLD] + evidence->samples[NEW];
		int64_t needed = scales->proof == UNTOUCHED ? counted / 3 : counted * 9 / 10;
		if (!evidence->keeps_all &&
		    evidence->unexplained < MAX(needed, BANDS * FEWEST_PER_BAND))
			evidence->survival->leaked_bytes = 0;
		any |= evidence->survival->leaked_bytes > 0;
	}
	return any;
}

/* Shares of few samples are rough. If a callsite's blocks are all of one size, the census knows
 * how much of the growth can be theirs. */
static void limit_by_size(struct scales *scales)
{
	double all = 0, by_class[SIZE_CLASSES] = {0};
	const struct heap *heap = &scales->image->census.survey.heap;
	EACH (row, heap->sizes, heap->size_count) {
		all += size_growth(row);
		by_class[size_class(row->size_bytes - 8)] += size_growth(row);
	}
	if (fabs(all / scales->heap_rise.per_second - 1) > 0.5)
		return;
	EACH (evidence, scales->evidence, scales->count)
		if (evidence->survival->leaked_bytes && evidence->smallest == evidence->largest)
			evidence->survival->most_cost_per_second =
				scales->heap_rise.per_second *
				by_class[size_class(evidence->largest - 8)] / all;
}

static void find_leaks(struct scales *scales, int64_t now_ns)
{
	int64_t span = MIN((int64_t)(scales->heap_rise.seconds * SECOND),
			   now_ns - scales->image->profile.began_ns);
	if (span < SURVIVAL_SHORTEST_NS)
		return;
	scales->edges_ns[OLD] = now_ns - span;
	scales->edges_ns[NEW] = now_ns - (int64_t)((double)span * OLD_BAND_END);
	scales->edges_ns[BANDS] = now_ns - (int64_t)((double)span * NEW_BAND_END);
	find_growing_sizes(scales);
	for (scales->proof = UNTOUCHED; scales->proof <= NOT_ENDED; scales->proof++) {
		find_steady(scales, now_ns);
		if (credit_leaks(scales))
			break;
	}
	limit_by_size(scales);
}

struct survival *survival_weigh(struct image *image, struct rise heap_rise, int64_t now_ns,
				size_t *count)
{
	struct survival *survivals = NULL;
	struct scales scales = {
		.image = image, .heap_rise = heap_rise, .glibc = code_uses_glibc(&image->code)};
	for (struct callsite *callsite = image->profile.callsites.table; callsite;
	     callsite = callsite->hh.next)
		if (callsite->samples.offered)
			*APPEND(survivals, scales.count) =
				(struct survival){callsite, .most_cost_per_second = INFINITY};
	*count = scales.count;
	if (!survivals)
		return NULL;
	scales.evidence = memory_new(scales.count, sizeof(*scales.evidence));
	for (size_t i = 0; i < scales.count; i++) {
		scales.evidence[i].survival = &survivals[i];
		survivals[i].callsite->evidence = &scales.evidence[i];
	}
	sum_lasting(&scales);
	if (heap_rise.per_second * heap_rise.seconds >= SMALLEST_GAIN_BYTES)
		find_leaks(&scales, now_ns);
	free(scales.evidence);
	return survivals;
}
