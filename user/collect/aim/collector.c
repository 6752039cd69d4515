/* Watches the size of block that the verdicts ask for. Windows see one call in thousands of a busy
 * process; a watchpoint sees every call for one size, and seldom another. */
#include "collect/collectors.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "bpf/aim.h"
#include "collect/aim/watchpoints.h"
#include "collect/holders/threads.h"
#include "collect/kernel/debug_register.h"
#include "collect/records/ring.h"

/* Rounds come each second, and a little early or late. */
#define INTERVAL_NS (900 * MILLISECOND)
/* After a process has turned out not to be watchable. */
#define RETRY_NS (10 * SECOND)
/* Watchpoints are charged to the same budget as windows, which get what is left. */
#define BUDGET_SHARE 0.45
/* An interval that ends early must have seen whole bursts of calls. A pause may be only a
 * preemption, so it takes many; between two sleeps there is surely one. */
#define FEWEST_PAUSES 40
#define FEWEST_SLEEPS 2

struct renewal {
	struct image *image;
	struct image_handle handle;
	struct watchpoints *set;
	struct watchpoint_order order; /* its size is 0 to take the watchpoints out */
	/* The interval that has ended. */
	int64_t ended_size_bytes, watched_ns;
	bool was_flooded;
	int64_t paid_ns; /* if it ended early: when the next may begin */
};

/* The root of the heap that the process's malloc uses, or null. */
static const struct heap_root *malloc_root(const struct heaps *heaps)
{
	const struct heap_record *heap = heaps_malloc(heaps);
	EACH (root, heaps->roots, heap ? heaps->root_count : 0)
		if (strcmp(heaps_allocator(root), heap->allocator) == 0)
			return root;
	return NULL;
}

static struct watchpoint_order order_for(const struct tracked *process)
{
	const struct image *image = process->image;
	const struct trace_order *tracing = process->tracing.order;
	if (!image->aims.wanted_size_bytes || !process->attention.attended || !tracing ||
	    !tracing->budget || process->state != PROCESS_RUNNING)
		return (struct watchpoint_order){0};
	const struct heap_root *root = malloc_root(&image->heaps);
	int hits = (int)(tracing->budget * BUDGET_SHARE * INTERVAL_NS / AIM_HIT_NS);
	return root && hits ? (struct watchpoint_order){*root, image->aims.wanted_size_bytes,
							.most_hits = hits}
			    : (struct watchpoint_order){0};
}

static void *plan(const struct collection *collection)
{
	int64_t now = clock_monotonic_ns();
	for (struct image *image = collection->ledger->images; image; image = image->hh.next) {
		struct watchpoints_record *record = &image->watchpoints;
		const struct watchpoint_order order =
			image->process ? order_for(image->process) : (struct watchpoint_order){0};
		bool is_spent = record->is_spent && record->set;
		record->is_spent = false;
		if (!is_spent && (order.size_bytes ? now < record->next_ns : !record->set))
			continue;
		if (!record->set)
			record->set = memory_new(1, sizeof(*record->set));
		image->pins++;
		struct renewal *renewal = memory_new(1, sizeof(*renewal));
		*renewal =
			(struct renewal){image, ledger_handle(image), record->set, .order = order};
		renewal->handle.image = image->id;
		return renewal;
	}
	collection->ledger->has_spent_watchpoints = false;
	return NULL;
}

static bool is_urgent(const struct ledger *ledger)
{
	return ledger->has_spent_watchpoints;
}

static bool was_flooded(const struct aim_interval *interval)
{
	return interval->ended_ns && interval->hits * AIM_HIT_NS > interval->credit_ns / 2 &&
	       interval->pauses < FEWEST_PAUSES && interval->sleeps < FEWEST_SLEEPS;
}

static void end_interval(struct renewal *renewal, int intervals)
{
	struct aim_interval interval;
	int64_t began_ns = renewal->set->began_ns;
	if (!began_ns || bpf_map_lookup_elem(intervals, &renewal->handle.image, &interval))
		return;
	bpf_map_delete_elem(intervals, &renewal->handle.image);
	int64_t ended_ns = interval.ended_ns ? (int64_t)interval.ended_ns : clock_monotonic_ns();
	renewal->ended_size_bytes = (int64_t)interval.size_bytes;
	/* No calls were made in the time that was lost. */
	renewal->watched_ns = MAX(ended_ns - began_ns - (int64_t)interval.slowed_ns, 1);
	renewal->was_flooded = was_flooded(&interval);
	if (!interval.ended_ns)
		return;
	double intervals_spent = (double)interval.spent_ns / (double)interval.credit_ns;
	renewal->paid_ns = began_ns + (int64_t)(intervals_spent * INTERVAL_NS);
	renewal->order.size_bytes = 0;
}

static bool place_watchpoints(const struct collection *collection, struct renewal *renewal)
{
	struct watchpoint_order *order = &renewal->order;
	struct thread_registers *threads = NULL;
	struct pages pages;
	if (!order->size_bytes || pages_open(&pages, renewal->handle.task))
		return false;
	bool placed = !thread_reader_list(collection->state, renewal->handle.tgid, &threads,
					  &order->thread_count) &&
		      order->thread_count <= WATCHPOINTS_MAX_THREADS &&
		      sources_live_task(collection->sources, renewal->handle);
	order->hit_program = programs_program(&collection->sources->programs, "aim_hit");
	order->tick_program = programs_program(&collection->sources->programs, "aim_tick");
	order->pages = &pages;
	order->threads = threads;
	placed = placed && watchpoints_renew(renewal->set, order);
	free(threads);
	pages_close(&pages);
	return placed;
}

static void renew(const struct collection *collection, void *reading)
{
	struct renewal *renewal = reading;
	int intervals = programs_map(&collection->sources->programs, "aim_intervals");
	end_interval(renewal, intervals);
	bool placed = place_watchpoints(collection, renewal);
	const struct aim_interval interval = {renewal->order.size_bytes, clock_monotonic_ns(),
					      .credit_ns = (uint64_t)renewal->order.most_hits *
							   AIM_HIT_NS,
					      .watches_counter = renewal->set->watches_counter};
	if (placed && !bpf_map_update_elem(intervals, &renewal->handle.image, &interval, BPF_ANY))
		renewal->set->began_ns = (int64_t)interval.began_ns;
	else
		watchpoints_clear(renewal->set);
}

static void forget(struct image *image)
{
	if (image->watchpoints.set)
		watchpoints_clear(image->watchpoints.set);
	free(image->watchpoints.set);
	image->watchpoints.set = NULL;
}

static void apply(const struct collection *collection, void *reading)
{
	struct renewal *renewal = reading;
	struct image *image = renewal->image;
	int64_t now = clock_monotonic_ns();
	/* An interval's calls are entered before its time. */
	ring_drain(collection->sources->ring);
	if (renewal->watched_ns > 0)
		aims_note_interval(&image->aims, renewal->ended_size_bytes, now,
				   renewal->watched_ns, renewal->was_flooded);
	bool is_watching = renewal->set->began_ns;
	bool has_failed = !is_watching && renewal->order.size_bytes;
	image->watchpoints.next_ns =
		renewal->paid_ns ? renewal->paid_ns : now + (has_failed ? RETRY_NS : INTERVAL_NS);
	if (!is_watching)
		forget(image);
	image->pins--;
	free(renewal);
}

static void finish(void *state)
{
	thread_reader_close(state);
}

const struct collector aim_collector = {
	"aim",
	.threads = DEBUG_REGISTERS_WORK,
	.state_bytes = sizeof(struct thread_reader),
	.is_urgent = is_urgent,
	.plan = plan,
	.read = renew,
	.apply = apply,
	.forget = forget,
	.finish = finish,
};
