#include "observer/compose/parts.h"

#include "base/text.h"
#include "target/service.h"

static void fill_modules(const struct copy *copy)
{
	const struct code *code = &copy->image->code;
	struct process *out = copy->out;
	if (!copy->image->profile.is_on)
		return;
	out->modules = pool_new(copy->pool, code->held_count, sizeof(*out->modules));
	EACH (held, code->held, code->held_count) {
		const char *path = pool_text(copy->pool, (*held)->path),
			   *id = (*held)->summary.build_id;
		out->modules[out->module_count++] = (struct module_info){
			text_base_name(path), path, *id ? pool_text(copy->pool, id) : NULL};
	}
}

static void copy_service(const struct copy *copy)
{
	const struct tracked *process = copy->process;
	const char *named = copy->image->footprint.service;
	char service[SERVICE_NAME_BYTES];
	service_from_name(service, sizeof(service), process->record.name,
			  process->identity.executable);
	copy->out->service = pool_text(copy->pool, *named ? named : service);
}

static void copy_cgroup(const struct copy *copy)
{
	const struct cgroup *cgroup = copy->process->identity.cgroup;
	if (!cgroup)
		return;
	copy->out->cgroup = pool_text(copy->pool, cgroup->path);
	const struct memcg *tightest = memcg_tightest(cgroup->memcg);
	if (tightest) {
		copy->out->limit_bytes = tightest->charge.limit_bytes;
		copy->out->limit_used_bytes = tightest->charge.unreclaimable_bytes;
	}
}

void copy_identity(const struct copy *copy)
{
	const struct tracked *process = copy->process;
	const struct process_record *record = &process->record;
	struct process *out = copy->out;
	out->pid = (int32_t)record->pid;
	out->parent_pid = (int32_t)record->parent_pid;
	out->started_ms =
		copy->observer->boot_unix_ms + (int64_t)(record->start_boottime_ns / MILLISECOND);
	out->name = pool_text(copy->pool, record->name);
	out->executable = pool_text(copy->pool, process->identity.executable);
	out->state = process->settled ? process->state : PROCESS_RUNNING;
	copy_service(copy);
	copy_cgroup(copy);
	fill_modules(copy);
}
