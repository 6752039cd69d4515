/* A malloc-bound loop that measures, from the inside, the time that it loses. */
#include <fcntl.h>
#include <pthread.h>

#include "program.h"

#define MAX_THREADS 16
#define BATCH_PAIRS 32
/* A batch takes under 2 us alone, and over 50 us when probed. */
#define SLOW_SECONDS 20e-6
#define BINS_PER_SECOND 10
#define MAX_BINS 1000
#define MAX_PAUSES 100000

struct loss {
	double all[MAX_BINS], running[MAX_BINS]; /* `running` leaves out waits for a core */
	double pauses[MAX_PAUSES];		 /* runs of slow batches, without those waits */
	int pause_count;
};

static struct loss losses[MAX_THREADS];
static double duration;

FRAME static void make_pairs(int count)
{
	while (count--) {
		void *volatile block = malloc(32 + count % 8 * 24);
		free(block);
	}
}

static double waited_for_a_core(int schedstat)
{
	char text[80] = "";
	if (pread(schedstat, text, sizeof(text) - 1, 0) <= 0)
		abort();
	return atof(strchr(text, ' ')) / 1e9;
}

static void *measure(void *result)
{
	struct loss *loss = result;
	int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	double waited = waited_for_a_core(schedstat), start = seconds(), before = start, pause = 0;
	for (double now; before - start < duration; before = now) {
		make_pairs(BATCH_PAIRS);
		now = seconds();
		if (now - before > SLOW_SECONDS) {
			double wait = waited_for_a_core(schedstat) - waited;
			double running = now - before > wait ? now - before - wait : 0;
			int bin = (int)((before - start) * BINS_PER_SECOND);
			loss->all[bin] += now - before;
			loss->running[bin] += running;
			pause += running;
			waited += wait;
			now = seconds();
			continue;
		}
		if (pause > 0.0002 && loss->pause_count < MAX_PAUSES)
			loss->pauses[loss->pause_count++] = pause;
		pause = 0;
	}
	close(schedstat);
	return NULL;
}

static void on_threads(void *(*work)(void *), int count)
{
	pthread_t threads[MAX_THREADS];
	for (int i = 1; i < count; i++)
		pthread_create(&threads[i], NULL, work, &losses[i]);
	work(losses);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void print_list(const char *name, const double *values, int count)
{
	printf(",\"%s\":[", name);
	for (int i = 0; i < count; i++)
		printf("%s%g", i ? "," : "", values[i]);
	printf("]");
}

/* stalls THREADS SECONDS: a line for each thread, with the seconds lost in each tenth of one. */
static void stalls(char **arguments)
{
	int threads = atoi(arguments[0]);
	duration = atof(arguments[1]);
	ready();
	on_threads(measure, threads);
	for (int i = 0; i < threads; i++) {
		printf("{\"thread\":%d", i);
		print_list("all", losses[i].all, (int)(duration * BINS_PER_SECOND));
		print_list("running", losses[i].running, (int)(duration * BINS_PER_SECOND));
		print_list("pauses", losses[i].pauses, losses[i].pause_count);
		puts("}");
	}
	fflush(stdout);
}

static void *make_a_lot(void *unused)
{
	make_pairs(100000);
	return unused;
}

/* pairs THREADS: 100,000 pairs on each thread for each line. */
static void pairs(char **arguments)
{
	for (;;) {
		ready();
		on_threads(make_a_lot, atoi(arguments[0]));
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {{"stalls", stalls}, {"pairs", pairs}, {0}};
	return run_mode(modes, argc, argv);
}
