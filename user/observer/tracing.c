#include "observer/tracing.h"

#include "base/clock.h"
#include "base/file.h"

/* Just after exec, a program has not mapped its allocator yet. */
#define LOADING_NS (2 * SECOND)

const char *tracing_blindness(const struct observer *observer, const struct tracked *process)
{
	const struct code *code = &process->image->code;
	if (process->record.compat)
		return "it is a 32-bit process";
	if (code_is_go(code))
		return "it is a Go program, whose heap only its own runtime knows; use its pprof";
	if (code_allocator(code))
		return NULL;
	bool unreadable = !code->held_count;
	EACH (module, code->held, code->held_count)
		unreadable |= (*module)->unreadable;
	if (!unreadable)
		return "no malloc was found among its symbols; it may be static and stripped";
	if (observer->sources.modules.last_error)
		return "its files could not be read; memwatch needs CAP_SYS_ADMIN, CAP_SETUID, "
		       "CAP_SETGID and enough descriptors";
	return process->state == PROCESS_RUNNING ? "its files could not be opened; memwatch needs "
						   "CAP_SYS_PTRACE and CAP_SYS_ADMIN"
						 : "it ended before it was looked at";
}

bool tracing_has_slot(const struct observer *observer, const struct tracked *process)
{
	EACH (trace, observer->sources.programs.traces, MAX_TRACES)
		if (trace->unique_id == process->unique_id)
			return true;
	return false;
}

/* Once a process is profiled, BPF sees the page go. Before that, only a scan of its maps can tell.
 */
static bool has_lost_probe_page(const struct tracked *process)
{
	return process->record.probe_page_lost || process->image->code.probe_page_missing;
}

static bool has_shadow_stack(pid_t task)
{
	char status[4096];
	file_read(status, sizeof(status), "/proc/%d/status", task);
	return strstr(status, "\nx86_Thread_features:\tshstk");
}

static const char *obstacle(const struct observer *observer, const struct tracked *process)
{
	if (!observer->settings.exact && !observer->settings.overhead_percent)
		return "--overhead 0 places no probes";
	if (!guard_is_alive(&observer->sources.guard))
		return "the guard process has ended; start memwatch again";
	if (has_lost_probe_page(process))
		return "it unmapped the kernel's [uprobes] page, so a probe would kill it";
	const char *blindness = tracing_blindness(observer, process);
	const struct module *allocator = code_allocator(&process->image->code);
	if (!blindness && allocator->on_fuse)
		return "its allocator is on a FUSE mount, which could hang while probes are in";
	return blindness;
}

static void add_file(struct trace_order *order, struct module *module,
		     const struct module *main_allocator)
{
	const struct elf_hooks *hooks = module->on_fuse ? NULL : modules_known_hooks(module);
	uint32_t index = 0;
	while (index < order->file_count && order->files[index].id != module->id)
		index++;
	if (!hooks || index == GUARD_MAX_FILES)
		return;
	if (index == order->file_count)
		order->files[order->file_count++].id = module->id;
	order->files[index].in_windows = module->summary.allocator > ALLOCATOR_MUSL ||
					 main_allocator->summary.allocator < ALLOCATOR_JEMALLOC ||
					 !main_allocator->summary.defines_malloc;
}

static void send_order(struct observer *observer, struct tracked *process,
		       const struct trace_order *order)
{
	const struct code *code = &process->image->code;
	EACH (module, code->held, code->held_count)
		if ((*module)->hooks && !(*module)->on_fuse)
			guard_send_file(&observer->sources.guard, (*module)->id, (*module)->fd,
					&(*module)->hooks->plan);
	guard_trace(&observer->sources.guard, order);
	if (!process->tracing.order)
		process->tracing.order = memory_new(1, sizeof(*order));
	memcpy(process->tracing.order, order, sizeof(*order));
}

void tracing_order(struct observer *observer, struct tracked *process)
{
	struct image *image = process->image;
	if ((process->tracing.untraceable = obstacle(observer, process))) {
		if (code_is_go(&image->code) ||
		    clock_monotonic_ns() - image->profile.began_ns > LOADING_NS)
			tracing_release(observer, process);
		return;
	}
	struct trace_order order;
	memset(&order, 0, sizeof(order));
	if (process->tracing.order)
		memcpy(&order, process->tracing.order, sizeof(order));
	uint32_t earlier_files = order.file_count;
	EACH (file, order.files, order.file_count)
		file->in_windows = false;
	EACH (module, image->code.held, image->code.held_count)
		add_file(&order, *module, code_allocator(&image->code));
	if (!order.file_count) {
		process->tracing.untraceable = "its allocator has no functions that can be probed";
		return;
	}

	const struct observer_settings *settings = &observer->settings;
	size_t sharers = observer->shared_budget ? MAX(observer->attended, 1) : 1;
	order.unique_id = process->unique_id;
	order.tgid = process->record.tgid;
	order.pid = (pid_t)process->record.pid;
	order.task = process->task;
	order.budget = settings->exact ? 0 : settings->overhead_percent / 100 / (double)sharers;
	order.forked_ns = process->forked_ns;
	order.follow_forks = observer->ledger.profile_everything;
	order.is_new = process->forked_ns || observer->command;
	order.no_return_probes = has_shadow_stack(process->task);
	image->profile.missed_start |=
		order.file_count > earlier_files && (image->began_under_watch || earlier_files);
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both began zeroed */
	if (!process->tracing.order || memcmp(&order, process->tracing.order, sizeof(order)) != 0)
		send_order(observer, process, &order);
}

void tracing_release(struct observer *observer, struct tracked *process)
{
	if (process->tracing.order || tracing_has_slot(observer, process))
		guard_release(&observer->sources.guard, process->unique_id);
	free(process->tracing.order);
	process->tracing.order = NULL;
}
