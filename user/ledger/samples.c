#include "ledger/samples.h"

#define MOST_PER_CALLSITE 512
#define FEWEST_PER_CALLSITE 16
#define YOUNGEST_CHECKED_NS (500 * MILLISECOND)
#define LONGEST_UNCHECKED_NS (60 * SECOND)

static struct sample *find(const struct samples *samples, uint64_t address)
{
	struct sample *sample;
	HASH_FIND_KEY(samples->table, address, sample);
	return sample;
}

static void drop(struct samples *samples, struct sample *sample)
{
	sample->callsite->samples.held--;
	HASH_REMOVE(samples->table, sample);
	free(sample);
}

void samples_end(struct samples *samples, uint64_t address)
{
	struct sample *sample = find(samples, address);
	if (sample) {
		sample->callsite->samples.died++;
		drop(samples, sample);
	}
}

bool samples_add(struct samples *samples, struct callsite *callsite, uint64_t address, int64_t size,
		 int64_t born_ns)
{
	const struct sample *rival = find(samples, address);
	callsite->samples.offered++;
	if (rival && rival->born_ns > born_ns)
		return true;
	samples_end(samples, address);
	if (lrand48() % callsite->samples.weight)
		return true;
	if (HASH_COUNT(samples->table) >= SAMPLES_MOST)
		return false;

	struct sample *sample = memory_new(1, sizeof(*sample));
	*sample = (struct sample){.address = address,
				  .callsite = callsite,
				  .size = size,
				  .weight = callsite->samples.weight,
				  .born_ns = born_ns};
	HASH_ADD_KEY(samples->table, address, sample);
	callsite->samples.held++;
	if (++callsite->samples.admitted % MOST_PER_CALLSITE == 0 &&
	    callsite->samples.held > 2 * MOST_PER_CALLSITE)
		callsite->samples.weight *= 2;
	return true;
}

void samples_mark(struct samples *samples, uint64_t address, uint64_t mark)
{
	struct sample *sample = find(samples, address);
	if (sample && !sample->mark)
		sample->mark = mark;
}

void samples_thin(struct samples *samples, struct callsite *callsites)
{
	int64_t holders = 1;
	for (struct callsite *callsite = callsites; callsite; callsite = callsite->hh.next)
		holders += callsite->samples.held > FEWEST_PER_CALLSITE;
	int64_t most = MAX(MIN(SAMPLES_MOST / 4 / holders, MOST_PER_CALLSITE), FEWEST_PER_CALLSITE);

	bool any = false;
	for (struct callsite *callsite = callsites; callsite; callsite = callsite->hh.next) {
		any |= callsite->samples.thinning = callsite->samples.held > most;
		if (callsite->samples.thinning)
			callsite->samples.weight *= 2;
		else if (callsite->samples.held < most / 4 && callsite->samples.weight > 1)
			callsite->samples.weight /= 2;
	}
	struct sample *sample, *next;
	if (any)
		HASH_ITER (hh, samples->table, sample, next) {
			if (!sample->callsite->samples.thinning)
				continue;
			sample->weight *= 2;
			if (lrand48() % 2)
				drop(samples, sample);
		}
}

static void release(struct sample *sample)
{
	sample->callsite->samples.held--;
	free(sample);
}

void samples_clear(struct samples *samples)
{
	HASH_RELEASE(samples->table, release);
}

/* A block that has lasted long is looked at less often. New ones go first. */
size_t samples_due(struct samples *samples, int64_t now_ns, struct recheck *out, size_t most)
{
	size_t count = 0;
	for (int again = 0; again < 2; again++)
		for (struct sample *sample = samples->table; sample && count < most;
		     sample = sample->hh.next) {
			int64_t since = again ? sample->checked_ns : sample->born_ns;
			int64_t wait = MAX((since - sample->born_ns) / 4, YOUNGEST_CHECKED_NS);
			if (again == (sample->checked_ns != 0) &&
			    now_ns - since >= MIN(wait, LONGEST_UNCHECKED_NS))
				out[count++] = (struct recheck){.address = sample->address,
								.size = sample->size,
								.born_ns = sample->born_ns};
		}
	return count;
}

void samples_apply(struct samples *samples, int64_t now_ns, const struct recheck *rechecks,
		   size_t count)
{
	EACH (recheck, rechecks, count) {
		struct sample *sample = find(samples, recheck->address);
		if (!sample || sample->born_ns != recheck->born_ns)
			continue;
		if (sample->checked_ns)
			sample->changed |= recheck->mark != sample->mark;
		else
			sample->as_born = sample->mark && recheck->mark == sample->mark;
		sample->checked_ns = now_ns;
		sample->mark = recheck->mark;
		if (recheck->freed)
			samples_end(samples, recheck->address);
	}
}
