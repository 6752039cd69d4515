/* Heaps for the census under any allocator: link or preload one. Each step ends with the program's
 * own count of its blocks, and the allocator's count if it has one. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "program.h"
#include "random.h"

#define THREADS 4
#define SLOTS (1 << 15)
#ifndef ALIGNS
#define ALIGNS true
#endif

/* A census test reads these from outside. A freed block keeps its address. */
struct slot {
	void *address;
	uint64_t bytes, live;
};

static struct slot *slots;
static size_t slot_count;

static void make_slots(size_t count)
{
	slot_count = count;
	slots = mmap(NULL, count * sizeof(*slots), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void release(struct slot *slot)
{
	if (slot->live)
		free(slot->address);
	slot->live = false;
}

static void fill(struct slot *slot, size_t bytes)
{
	release(slot);
	*slot = (struct slot){memset(malloc(bytes), 1, bytes), bytes, true};
}

/* Bytes in use by the allocator's own statistics, or -1. mimalloc and musl keep none. */
static long long statistics(void)
{
	int (*control)(const char *, void *, size_t *, void *, size_t) =
		dlsym(RTLD_DEFAULT, "mallctl");
	int (*property)(const char *, size_t *) =
		dlsym(RTLD_DEFAULT, "MallocExtension_GetNumericProperty");
	size_t bytes = 0, epoch = 1, length = sizeof(bytes);
	if (control && !control("epoch", NULL, NULL, &epoch, sizeof(epoch)) &&
	    !control("stats.allocated", &bytes, &length, NULL, 0))
		return (long long)bytes;
	return property && property("generic.current_allocated_bytes", &bytes) ? (long long)bytes
									       : -1;
}

static void say_truth(size_t blocks, size_t usable_bytes)
{
	statistics(); /* its first call allocates */
	say("{\"blocks\":%zu,\"usable\":%zu,\"statistics\":%lld,\"slots\":%zu,\"slot_count\":%zu}",
	    blocks, usable_bytes, statistics(), (size_t)slots, slot_count);
}

static void say_slots(void)
{
	size_t blocks = 0, usable_bytes = 0;
	for (size_t i = 0; i < slot_count; i++) {
		blocks += slots[i].live;
		usable_bytes += slots[i].live ? malloc_usable_size(slots[i].address) : 0;
	}
	say_truth(blocks, usable_bytes);
}

/* ---- random SEED: in each step, threads allocate and free by a recipe that the seed picks, free
 * some of each other's blocks, and end or stay. */

struct recipe {
	uint64_t seed, steps, size_bits, large_odds;
	struct slot *own, *others;
	bool stays;
	pthread_barrier_t *barrier;
};

static void replace_block(const struct recipe *recipe, struct slot *slot)
{
	size_t bytes = below(recipe->large_odds) ? 1 + below(8UL << below(recipe->size_bits))
						 : 1 + below(MIB << below(6));
	uint64_t call = slot->live ? below(16) : 1 + below(15);
	if (call)
		release(slot);
	void *block = call == 0		    ? realloc(slot->address, bytes)
		      : call == 1 && ALIGNS ? memalign(32UL << below(9), bytes)
		      : call == 2	    ? calloc(1, bytes)
					    : malloc(bytes);
	/* Contents that could be taken for links. */
	for (size_t i = 0; i < bytes / 8 && i < 4; i++)
		((void **)block)[i] = below(2) ? slots[below(slot_count)].address : NULL;
	*slot = (struct slot){block, bytes, true};
}

static void release_some(struct slot *from)
{
	uint64_t first = below(SLOTS), count = below(SLOTS / 2), kept_odds = 2UL << below(10);
	for (uint64_t i = 0; i < count; i++)
		if (below(kept_odds))
			release(&from[(first + i) % SLOTS]);
}

static void *follow_recipe(void *context)
{
	struct recipe *recipe = context;
	bool stays = recipe->stays;
	state = recipe->seed * 0x9e3779b97f4a7c15 + 1;
	for (uint64_t step = 0; step < recipe->steps; step++)
		replace_block(recipe, &recipe->own[below(SLOTS)]);
	release_some(recipe->own);
	pthread_barrier_wait(recipe->barrier);
	release_some(recipe->others);
	if (!stays)
		return NULL;
	pthread_barrier_wait(recipe->barrier + 1);
	for (;;)
		pause();
}

static void random_step(void)
{
	static pthread_barrier_t barriers[2];
	struct recipe recipes[THREADS];
	pthread_t threads[THREADS];
	unsigned count = 1 + below(THREADS), staying = 0;
	for (unsigned i = 0; i < count; i++) {
		recipes[i] = (struct recipe){.seed = below(1UL << 40),
					     .steps = 2000UL << below(5),
					     .size_bits = 1 + below(13),
					     .large_odds = 500UL << below(6),
					     .own = slots + (size_t)i * SLOTS,
					     .others = slots + (size_t)(i + 1) % count * SLOTS,
					     .stays = i && below(2),
					     .barrier = barriers};
		staying += recipes[i].stays;
	}
	pthread_barrier_init(&barriers[0], NULL, count);
	pthread_barrier_init(&barriers[1], NULL, staying + 1);
	for (unsigned i = 1; i < count; i++)
		pthread_create(&threads[i], NULL, follow_recipe, &recipes[i]);
	follow_recipe(recipes);
	pthread_barrier_wait(&barriers[1]);
	for (unsigned i = 1; i < count; i++)
		if (!recipes[i].stays)
			pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&barriers[0]);
	pthread_barrier_destroy(&barriers[1]);
}

static void random_heap(char **arguments)
{
	state = strtoull(arguments[0], NULL, 10) * 0x9e3779b97f4a7c15 + 1;
	make_slots((size_t)THREADS * SLOTS);
	for (;; await_line()) {
		random_step();
		say_slots();
	}
}

/* ---- large MEBIBYTES: runs of small and large blocks, of which about half are freed. */

/* musl's usable size is the request. These fill its slots, and lose little elsewhere. */
static const size_t snug_sizes[] = {44,	  92,	156,   236,   492,     1004,
				    2028, 4076, 16364, 65516, MIB - 20};

static void large(char **arguments)
{
	size_t total_bytes = strtoull(arguments[0], NULL, 10) * MIB, blocks = 0, usable_bytes = 0;
	void *doomed = NULL;
	for (size_t bytes = 0; bytes < total_bytes;) {
		size_t kinds = 1 + below(sizeof(snug_sizes) / sizeof(*snug_sizes));
		size_t freed_in_8 = below(9), end = bytes + MIB + below(total_bytes / 32);
		for (size_t size; bytes < end; bytes += size) {
			size = snug_sizes[below(kinds)];
			void **block = sink = memset(malloc(size), 1, size);
			if (below(8) < freed_in_8) {
				*block = doomed;
				doomed = block;
			} else {
				blocks++;
				/* With the header that musl counts; others round it up anyway. */
				usable_bytes += (malloc_usable_size(block) + 15) / 16 * 16;
			}
		}
	}
	for (void *next; doomed; doomed = next) {
		next = *(void **)doomed;
		free(doomed);
	}
	say_truth(blocks, usable_bytes);
	/* A process that never runs is read only once. */
	for (;;)
		usleep(100000);
}

/* ---- busy: two threads replace blocks nonstop, each with one of the same size. */

static pthread_barrier_t filled;

static void *churn(void *context)
{
	struct slot *own = context;
	state += (uintptr_t)context;
	for (size_t i = 0; i < SLOTS; i++)
		fill(&own[i], snug_sizes[below(below(64) ? 7 : 9)]);
	pthread_barrier_wait(&filled);
	pthread_barrier_wait(&filled);
	for (;;) {
		struct slot *slot = &own[below(SLOTS)];
		fill(slot, slot->bytes);
	}
	return NULL;
}

static void busy(char **arguments)
{
	pthread_t thread;
	size_t usable_bytes = 0;
	make_slots(2UL * SLOTS);
	pthread_barrier_init(&filled, NULL, 3);
	for (size_t i = 0; i < 2; i++)
		pthread_create(&thread, NULL, churn, slots + i * SLOTS);
	pthread_barrier_wait(&filled);
	for (size_t i = 0; i < slot_count; i++)
		usable_bytes += (malloc_usable_size(slots[i].address) + 15) / 16 * 16;
	pthread_barrier_wait(&filled);
	say_truth(slot_count, usable_bytes);
}

/* ---- small: a few blocks of every kind, some freed by another thread. */

static void *release_thirds(void *unused)
{
	for (size_t i = 1; i < slot_count; i += 3)
		release(&slots[i]);
	return unused;
}

static void small(char **arguments)
{
	pthread_t thread;
	make_slots(1500);
	for (size_t i = 0; i < slot_count; i++)
		fill(&slots[i], i % 500 ? 1 + below(8UL << below(8)) : 300000);
	for (size_t i = 0; i < slot_count; i += 3)
		release(&slots[i]);
	pthread_create(&thread, NULL, release_thirds, NULL);
	pthread_join(thread, NULL);
	say_slots();
}

/* ---- Heaps that change. */

static void *map_page(int protection)
{
	return mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Keeps 2,000 blocks of 120 bytes each second, and makes so many pairs of mapping calls. */
static void leak(int mappings_per_second)
{
	double start = seconds();
	for (long count = 0, mappings = 0;; usleep(2000)) {
		for (; (double)count < (seconds() - start) * 2000; count++)
			sink = memset(malloc(120), 1, 120);
		for (; (double)mappings < (seconds() - start) * mappings_per_second; mappings++)
			munmap(map_page(PROT_READ), 4096);
	}
}

/* fragmented: 60 MiB of small blocks, nine in ten freed. The next step leaks. */
static void fragmented(char **arguments)
{
	make_slots(60 * MIB / 492);
	for (size_t i = 0; i < slot_count; i++)
		fill(&slots[i], 492);
	for (size_t i = 0; i < slot_count; i++)
		if (i % 10)
			release(&slots[i]);
	say_slots();
	await_line();
	say("{}");
	leak(0);
}

/* steady MAPPINGS CALLS: leaks beside a heap of 30 MiB, so many mappings, and so many pairs of
 * mapping calls a second. */
static void steady(char **arguments)
{
	for (size_t i = 0; i < 30 * MIB / 492; i++)
		sink = memset(malloc(492), 1, 492);
	for (long i = strtol(arguments[0], NULL, 10); i--;)
		sink = map_page(i % 2 ? PROT_READ : PROT_READ | PROT_WRITE);
	say("{}");
	leak((int)strtol(arguments[1], NULL, 10));
}

/* rising MEBIBYTES: the heap grows to this size in 5 s, stays for 1 s, and is given back. */
static void rising(char **arguments)
{
	make_slots(strtoull(arguments[0], NULL, 10) * MIB / 4076);
	double start = seconds();
	for (size_t i = 0; i < slot_count; i++) {
		while ((seconds() - start) / 5 < (double)i / (double)slot_count)
			usleep(2000);
		fill(&slots[i], 4076);
	}
	sleep(1);
	for (size_t i = slot_count; i--;)
		release(&slots[i]);
	exit(0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {{"random", random_heap},
					    {"large", large},
					    {"busy", busy},
					    {"small", small},
					    {"steady", steady},
					    {"rising", rising},
					    {"fragmented", fragmented},
					    {0}};
	return run_mode(modes, argc, argv);
}
