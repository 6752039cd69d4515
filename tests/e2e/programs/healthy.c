/* Programs whose memory is bounded, in shapes that could be taken for a leak. */
#include <sys/mman.h>

#include "growth.h"

#define TABLE_SLOTS 100000

static void *table[TABLE_SLOTS];

static void steady(char **arguments)
{
	for (begin();;)
		churn(1000, 0);
}

static void quiet(char **arguments)
{
	churn(5000, 0);
	for (begin();; usleep(50000))
		churn(10, 0);
}

/* Fills the table evenly over `duration` seconds, malloc-bound all the while. */
FRAME static void fill_table(double duration)
{
	double start = seconds();
	for (size_t i = 0; i < TABLE_SLOTS; i++) {
		while (seconds() - start < duration * (double)i / TABLE_SLOTS)
			churn(100, 0);
		replace(&table[i], mixed_size());
	}
}

static void empty_table(void)
{
	for (size_t i = 0; i < TABLE_SLOTS; i++) {
		free(table[i]);
		table[i] = NULL;
	}
}

static void warm_up(char **arguments)
{
	begin();
	fill_table(3);
	for (;;)
		churn(1000, 0);
}

/* cache SECONDS: fills in that time, then evicts its oldest entry for each new one. */
static void cache(char **arguments)
{
	begin();
	for (;;)
		fill_table(atof(arguments[0]));
}

/* sawtooth SECONDS: grows for that long, frees everything, and starts again. */
static void sawtooth(char **arguments)
{
	for (begin();; empty_table())
		fill_table(atof(arguments[0]));
}

static void bursts(char **arguments)
{
	for (begin();; usleep(500000 + random_below(2000000))) {
		fill_table(0.2);
		usleep(random_below(1000000));
		empty_table();
	}
}

static void large_pool(char **arguments)
{
	renew_pool(2000000);
	for (begin();;)
		renew_pool(1000);
}

/* The same bytes move from small blocks to large ones, so one size and one site keep growing. */
FRAME static void merge_entries(size_t first)
{
	for (size_t i = first + 1; i < first + 10; i++)
		free(table[i]);
	replace(&table[first], 3160);
}

static void compaction(char **arguments)
{
	fill_table(0);
	begin();
	double next = 0;
	for (size_t first = 0;; churn(1000, 0))
		if (first < TABLE_SLOTS && due(&next, 0.004)) {
			merge_entries(first);
			first += 10;
		}
}

static int queue[2];

static void *consume(void *unused)
{
	void *batch[64];
	for (; read(queue[0], batch, sizeof(batch)) == sizeof(batch); usleep(100))
		for (int i = 0; i < 64; i++)
			free(batch[i]);
	return unused;
}

static void producer(char **arguments)
{
	void *batch[64];
	if (pipe(queue) != 0)
		abort();
	begin();
	spawn(consume);
	do {
		for (int i = 0; i < 64; i++)
			batch[i] = used(malloc(mixed_size()), 1);
	} while (write(queue[1], batch, sizeof(batch)) == sizeof(batch));
}

static void mappings(char **arguments)
{
	begin();
	for (size_t turn = 0;; turn++, usleep(20000)) {
		void **slot = &table[turn % 64];
		if (*slot)
			munmap(*slot, MIB / 4);
		*slot = used(mmap(NULL, MIB / 4, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			     MIB / 4);
	}
}

static void rebuilt_buffer(char **arguments)
{
	for (begin();;) {
		char *buffer = NULL;
		size_t final_size = (2 + random_below(14)) * MIB;
		for (size_t size = 16384; size < final_size; size += 16384) {
			buffer = used(realloc(buffer, size), 0);
			memset(buffer + size - 16384, 'x', 16384);
			churn(20000, 0);
		}
		free(buffer);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{"steady", steady},
		{"quiet", quiet},
		{"warm-up", warm_up},
		{"cache", cache},
		{"sawtooth", sawtooth},
		{"bursts", bursts},
		{"large-pool", large_pool},
		{"compaction", compaction},
		{"producer", producer},
		{"mappings", mappings},
		{"rebuilt-buffer", rebuilt_buffer},
		{0},
	};
	return run_mode(modes, argc, argv);
}
