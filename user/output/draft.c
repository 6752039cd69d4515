#include "output/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/caller.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

static int fail(const struct draft *draft, int code, struct error *error)
{
	const struct caller *caller = caller_get();
	if (code == EACCES && caller)
		return error_set(
			error, code,
			"cannot write %.300s: %s, who called sudo, has no permission; choose "
			"another path, or unset SUDO_UID to write as root",
			draft->path, caller->name);
	const char *cause = path_explain(code), *remedy = "choose another path";
	if (code == EEXIST)
		cause = "it exists and is not a regular file";
	else if (code == ENOENT)
		remedy = "create its folder first";
	else if (code == ENOSPC || code == EDQUOT)
		remedy = "free some space or choose another path (any earlier file is untouched)";
	return error_set(error, code, "cannot write %.300s: %s; %s", draft->path, cause, remedy);
}

/* The mode for the new file, which is never more open than the old, or a negative errno. */
static int replacement_mode(const struct draft *draft)
{
	const char *name = text_base_name(draft->path);
	struct stat old;
	if (fstatat(draft->folder, name, &old, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? DEFFILEMODE : -errno;
	if (!S_ISREG(old.st_mode))
		return -EEXIST;
	if (faccessat(draft->folder, name, W_OK, AT_EACCESS))
		return -errno;
	return (int)(old.st_mode & DEFFILEMODE);
}

static int create(struct draft *draft, mode_t mode)
{
	uint64_t unique;
	if (getrandom(&unique, sizeof(unique), GRND_NONBLOCK) != sizeof(unique))
		unique = (uint64_t)clock_unix_ns();
	char name[sizeof(draft->name)];
	snprintf(name, sizeof(name), ".memwatch-%016" PRIx64, unique);
	int fd = openat(draft->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return -errno;
	memcpy(draft->name, name, sizeof(name));
	draft->file = fdopen(fd, "w");
	if (!draft->file)
		memory_exhausted();
	setvbuf(draft->file, draft->buffer, _IOFBF, sizeof(draft->buffer));
	return 0;
}

int draft_open(struct draft *draft, const char *path, struct error *error)
{
	*draft = (struct draft){.path = path, .folder = -1};
	char folder[PATH_MAX];
	if (strlen(path) >= sizeof(folder))
		return fail(draft, ENAMETOOLONG, error);
	snprintf(folder, sizeof(folder), "%.*s", (int)(text_base_name(path) - path), path);

	int status = caller_begin_access();
	if (!status)
		status = draft->folder = path_find(folder, 0);
	if (status >= 0)
		status = replacement_mode(draft);
	if (status >= 0)
		status = create(draft, (mode_t)status);
	caller_end_access();
	return status ? fail(draft, -status, error) : 0;
}

static int publish(struct draft *draft)
{
	if (fflush(draft->file) || fsync(fileno(draft->file)))
		return -errno;
	int status = caller_begin_access();
	if (!status &&
	    renameat(draft->folder, draft->name, draft->folder, text_base_name(draft->path)))
		status = -errno;
	caller_end_access();
	return status;
}

int draft_publish(struct draft *draft, int write_status, struct error *error)
{
	int status = write_status ? write_status : publish(draft);
	if (status)
		return fail(draft, -status, error);
	draft->name[0] = '\0';
	return 0;
}

void draft_close(struct draft *draft)
{
	if (draft->file)
		fclose(draft->file);
	if (draft->name[0] && !caller_begin_access())
		unlinkat(draft->folder, draft->name, 0);
	caller_end_access();
	file_close(&draft->folder);
}
