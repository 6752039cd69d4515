#include "collect/elf/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/elf/namer.h"
#include "collect/elf/opener.h"
#include "collect/runtimes/runtimes.h"

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')
#define DELETED " (deleted)"
#define MOST_REMEMBERED 100000

/* An answer about one address. */
struct remembered {
	UT_hash_handle hh;
	uint64_t address;
	size_t size;
	char answer[];
};

/* Null if all are at work. One that is running already is quicker than a new one. */
static struct pooled_worker *idle_worker(struct modules *modules)
{
	struct pooled_worker *idle = NULL;
	EACH (pooled, modules->workers, MODULES_MAX_WORKERS)
		if (!pooled->busy && (!idle || (pooled->pid && !idle->pid)))
			idle = pooled;
	return idle;
}

static struct pooled_worker *borrow_worker(struct modules *modules)
{
	struct pooled_worker *pooled;
	pthread_mutex_lock(&modules->lock);
	while (!(pooled = idle_worker(modules)))
		pthread_cond_wait(&modules->worker_returned, &modules->lock);
	pooled->busy = true;
	pthread_mutex_unlock(&modules->lock);
	return pooled;
}

static void return_worker(struct modules *modules, struct pooled_worker *pooled)
{
	pthread_mutex_lock(&modules->lock);
	pooled->pid = pooled->worker.pid;
	pooled->busy = false;
	pthread_cond_signal(&modules->worker_returned);
	pthread_mutex_unlock(&modules->lock);
}

void modules_stop_idle_workers(struct modules *modules, int64_t idle_ns)
{
	EACH (pooled, modules->workers, MODULES_MAX_WORKERS) {
		pthread_mutex_lock(&modules->lock);
		bool taken = !pooled->busy && pooled->pid;
		pooled->busy |= taken;
		pthread_mutex_unlock(&modules->lock);
		if (taken) {
			worker_stop_if_idle(&pooled->worker, idle_ns);
			return_worker(modules, pooled);
		}
	}
}

bool modules_ask(struct modules *modules, struct module *module, const struct elf_request *request,
		 void *answer, size_t size)
{
	struct elf_request whole = *request;
	whole.module = module->id;
	struct pooled_worker *pooled = borrow_worker(modules);
	int result = worker_ask(&pooled->worker, &whole, (int[]){module->fd, module->debug_fd},
				answer, size);
	return_worker(modules, pooled);
	return !result;
}

static bool ask(struct modules *modules, struct module *module, enum elf_question question,
		uint64_t address, void *answer, size_t size)
{
	memset(answer, 0, size);
	if (module->unreadable)
		return false;
	const struct elf_request request = {question, .module = module->id, .address = address};
	const int fds[] = {module->fd, module->debug_fd};
	struct pooled_worker *pooled = borrow_worker(modules);
	int result = worker_ask(&pooled->worker, &request, fds, answer, size);
	/* The worker may have died of something else than this file. */
	if (result == -EPIPE || result == -ECONNRESET)
		result = worker_ask(&pooled->worker, &request, fds, answer, size);
	return_worker(modules, pooled);
	if (result) {
		modules->last_error = -result;
		module->unreadable = true;
	}
	return !result;
}

static void summarise(struct modules *modules, struct module *module)
{
	struct elf_summary *summary = &module->summary;
	ask(modules, module, ASK_SUMMARY, 0, summary, sizeof(*summary));
	TERMINATE(summary->build_id);
	TERMINATE(summary->debug_link);
	TERMINATE(summary->interpreter);
	summary->build_id[strspn(summary->build_id, "0123456789abcdef")] = '\0';
	summary->segment_count = MIN(summary->segment_count, ELF_MAX_SEGMENTS);
	summary->allocator %= ALLOCATOR_COUNT;
	runtimes_check_answer(&summary->runtime);
}

/* Finds the module with this key or, failing that, adds `fresh` if it is not null. */
static struct module *take(struct modules *modules, const struct module_key *key,
			   struct module *fresh)
{
	struct module *module;
	pthread_mutex_lock(&modules->lock);
	HASH_FIND_KEY(modules->table, *key, module);
	if (!module && (module = fresh))
		HASH_ADD_KEY(modules->table, key, module);
	if (module)
		module->users++;
	pthread_mutex_unlock(&modules->lock);
	return module;
}

/* Cached attributes will do, and asking for no others cannot hang. */
static int identify(int folder, const char *path, struct module_key *key)
{
	struct statx status;
	if (statx(folder, path, AT_STATX_DONT_SYNC | AT_EMPTY_PATH, STATX_BASIC_STATS, &status))
		return -errno;
	*key = (struct module_key){makedev(status.stx_dev_major, status.stx_dev_minor),
				   status.stx_ino, (int64_t)status.stx_size,
				   status.stx_mtime.tv_sec * SECOND + status.stx_mtime.tv_nsec};
	return 0;
}

static char *shown_path(const char *name)
{
	char *path = memory_copy_text(name);
	size_t kept = strlen(path) - strlen(DELETED);
	if (kept < strlen(path) && strcmp(path + kept, DELETED) == 0)
		path[kept] = '\0';
	return path;
}

static void free_module(struct module *module)
{
	HASH_RELEASE(module->rules, free);
	HASH_RELEASE(module->types, free);
	namer_forget(module);
	close(module->fd);
	if (module->debug_fd >= 0)
		close(module->debug_fd);
	free(module->hooks);
	free(module->path);
	free(module);
}

void modules_start(struct modules *modules)
{
	pthread_mutex_init(&modules->lock, NULL);
	pthread_cond_init(&modules->worker_returned, NULL);
}

struct module *modules_open(struct modules *modules, const char *path, const char *name,
			    uint64_t inode)
{
	struct module_key key = {0};
	struct module *module = NULL;
	/* Other paths lead through mounts that may hang. */
	if (text_starts_with(path, "/proc/")) {
		if (identify(AT_FDCWD, path, &key) || (inode && key.inode != inode))
			return NULL;
		if ((module = take(modules, &key, NULL)))
			return module;
	}

	struct opening opening = {.root = ""};
	snprintf(opening.path, sizeof(opening.path), "%s", path);
	int fd = opener_open(&opening);
	if (fd < 0 && fd != -ENOENT && fd != -ENOEXEC && fd != -ESRCH)
		modules->last_error = -fd;
	if (fd < 0 || identify(fd, "", &key) || (inode && key.inode != inode) ||
	    (module = take(modules, &key, NULL))) {
		file_close(&fd);
		return module;
	}
	module = memory_new(1, sizeof(*module));
	*module = (struct module){.key = key,
				  .id = ++modules->opened,
				  .fd = fd,
				  .debug_fd = -1,
				  .path = shown_path(name),
				  .on_fuse = opening.on_fuse};
	summarise(modules, module);
	/* Another thread may have opened the same file meanwhile. */
	struct module *shared = take(modules, &key, module);
	if (shared != module)
		free_module(module);
	return shared;
}

void modules_collect(struct modules *modules)
{
	struct module *module, *next, **unused = NULL;
	size_t count = 0;
	pthread_mutex_lock(&modules->lock);
	HASH_ITER (hh, modules->table, module, next)
		if (!module->users) {
			HASH_REMOVE(modules->table, module);
			*APPEND(unused, count) = module;
		}
	pthread_mutex_unlock(&modules->lock);
	EACH (each, unused, count)
		free_module(*each);
	free(unused);
}

PRINTF_LIKE(3)
static void try_debug_file(struct module *module, pid_t task, const char *format, ...)
{
	struct opening opening = {.root = ""};
	if (module->debug_fd >= 0)
		return;
	if (task)
		snprintf(opening.root, sizeof(opening.root), "/proc/%d/root", task);
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(opening.path, sizeof(opening.path), format, arguments);
	va_end(arguments);
	int fd = opener_open(&opening);
	if (fd >= 0 && opening.status.st_ino == module->key.inode)
		file_close(&fd);
	module->debug_fd = MAX(fd, -1);
}

/* The worker uses a debug file only if its build id matches. */
void modules_seek_debug_file(struct module *module, pid_t task)
{
	const char *id = module->summary.build_id, *link = module->summary.debug_link;
	if (strlen(id) < 4 || atomic_exchange(&module->debug_file_sought, true))
		return;
	int folder = (int)(text_base_name(module->path) - module->path);
	const pid_t views[] = {0, task};
	EACH (view, views, COUNT_OF(views)) {
		try_debug_file(module, *view, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
		/* Distributions name the link after the build id, and keep no other copy. */
		if (!*link || strchr(link, '/') || text_starts_with(link, id + 2))
			continue;
		try_debug_file(module, *view, "%.*s%s", folder, module->path, link);
		try_debug_file(module, *view, "%.*s.debug/%s", folder, module->path, link);
		try_debug_file(module, *view, "/usr/lib/debug%.*s%s", folder, module->path, link);
	}
}

const struct elf_hooks *modules_hooks(struct modules *modules, struct module *module)
{
	if (!module->summary.allocator)
		return NULL;
	if (!module->hooks) {
		struct elf_hooks *hooks = memory_new(1, sizeof(*hooks));
		ask(modules, module, ASK_HOOKS, 0, hooks, sizeof(*hooks));
		TERMINATE(hooks->names);
		hooks->range_count = MIN(hooks->range_count, ELF_MAX_ALLOCATOR_RANGES);
		hooks->plan.exit_count = MIN(hooks->plan.exit_count, PLAN_MAX_EXITS);
		hooks->plan.entry_count = MIN(hooks->plan.entry_count, PLAN_MAX_ENTRIES);
		EACH (entry, hooks->plan.entries, hooks->plan.entry_count)
			entry->role %= ROLE_EXIT;
		if (!atomic_compare_exchange_strong(&module->hooks, &(struct elf_hooks *){NULL},
						    hooks))
			free(hooks);
	}
	return modules_known_hooks(module);
}

const struct elf_hooks *modules_known_hooks(const struct module *module)
{
	const struct elf_hooks *hooks = module->hooks;
	return hooks && hooks->plan.entry_count ? hooks : NULL;
}

static bool recall(struct modules *modules, struct remembered *const *table, uint64_t address,
		   void *answer)
{
	struct remembered *known;
	pthread_mutex_lock(&modules->lock);
	HASH_FIND_KEY(*table, address, known);
	if (known)
		memcpy(answer, known->answer, known->size);
	pthread_mutex_unlock(&modules->lock);
	return known;
}

static void remember(struct modules *modules, struct remembered **table, uint64_t address,
		     const void *answer, size_t size)
{
	struct remembered *entry = memory_new(1, sizeof(*entry) + size);
	entry->address = address;
	entry->size = size;
	memcpy(entry->answer, answer, size);
	pthread_mutex_lock(&modules->lock);
	if (HASH_COUNT(*table) == MOST_REMEMBERED)
		HASH_RELEASE(*table, free);
	HASH_ADD_KEY(*table, address, entry);
	pthread_mutex_unlock(&modules->lock);
}

struct unwind_rule modules_rule(struct modules *modules, struct module *module, uint64_t address)
{
	struct unwind_rule rule;
	if (recall(modules, &module->rules, address, &rule))
		return rule;
	if (!module->summary.segment_count ||
	    !ask(modules, module, ASK_RULE, address, &rule, sizeof(rule)))
		rule = (struct unwind_rule){.flags = RULE_UNKNOWN};
	remember(modules, &module->rules, address, &rule, sizeof(rule));
	return rule;
}

const char *modules_type(struct modules *modules, struct module *module, uint64_t address,
			 struct pool *pool)
{
	char type[ELF_NAME_BYTES] = "";
	if (!recall(modules, &module->types, address, type)) {
		ask(modules, module, ASK_TYPE, address, type, sizeof(type));
		TERMINATE(type);
		remember(modules, &module->types, address, type, strlen(type) + 1);
	}
	return *type ? pool_text(pool, type) : NULL;
}

bool modules_bias(const struct module *module, uint64_t start, uint64_t length, uint64_t offset,
		  bool executable, uint64_t *bias)
{
	EACH (segment, module->summary.segments, module->summary.segment_count)
		if ((segment->executable || !executable) && segment->offset < offset + length &&
		    offset < segment->offset + segment->size) {
			*bias = start - offset + segment->offset - segment->address;
			return true;
		}
	return false;
}
