/* Allocates as fast as it can, and counts the calls that it makes while it is probed. */
#include "program.h"

#define WINDOWS 10
#define COMPARED_BYTES 64

static char unprobed[COMPARED_BYTES];

static int is_probed(void)
{
	return memcmp(unprobed, (void *)free, sizeof(unprobed)) != 0;
}

FRAME static void make_pair(void)
{
	sink = malloc(64);
	free(sink);
}

/* A window is a run of calls during which free's code holds a breakpoint. */
int main(void)
{
	memcpy(unprobed, (void *)free, sizeof(unprobed));
	ready();
	for (int window = 0; window < WINDOWS; window++) {
		long free_pairs = 0, probed_pairs = 0;
		double fastest = 1;
		for (; !is_probed(); free_pairs++)
			make_pair();
		for (; is_probed(); probed_pairs++) {
			double began = seconds();
			make_pair();
			double took = seconds() - began;
			if (took < fastest && is_probed())
				fastest = took;
		}
		say("{\"free_pairs\":%ld,\"probed_pairs\":%ld,\"fastest_seconds\":%g}", free_pairs,
		    probed_pairs, fastest);
	}
	await_line();
}
