/* A malloc-bound loop. Each line is answered, 3 s later, with the share of that time which went to
 * probed calls. A batch that follows a slow one and is slow too was probed, and not just preempted;
 * each such batch counts as long as the median one. */
#include <poll.h>

#include "program.h"

#define SPAN_SECONDS 3
#define BATCH_PAIRS 16
/* A batch takes under 1 us alone, and over 10 us when probed. */
#define SLOW_SECONDS 6e-6
#define MOST_SLOW 500000

static double slow[MOST_SLOW];

static size_t run_for(double span)
{
	size_t count = 0;
	int run = 0;
	for (double start = seconds(), before = start, now; before - start < span; before = now) {
		for (int i = 0; i < BATCH_PAIRS; i++)
			free(sink = malloc(64));
		now = seconds();
		run = now - before > SLOW_SECONDS ? run + 1 : 0;
		if (run > 1 && count < MOST_SLOW)
			slow[count++] = now - before;
	}
	return count;
}

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

int main(void)
{
	say("{}");
	for (;;) {
		while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
			run_for(0.01);
		await_line();
		size_t count = run_for(SPAN_SECONDS);
		qsort(slow, count, sizeof(*slow), by_value);
		say("{\"share\":%f}", (double)count * slow[count / 2] / SPAN_SECONDS);
	}
}
