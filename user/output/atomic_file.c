#include "output/atomic_file.h"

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

static int fail(const struct atomic_file *file, int code, struct error *error)
{
	const struct caller *caller = caller_get();
	if (code == EACCES && caller)
		return error_set(
			error, code,
			"cannot write %.300s: %s, who called sudo, has no permission; choose "
			"another path, or unset SUDO_UID to write as root",
			file->path, caller->name);
	const char *cause = path_explain(code), *remedy = "choose another path";
	if (code == EEXIST)
		cause = "it exists and is not a regular file";
	else if (code == ENOENT)
		remedy = "create its folder first";
	else if (code == ENOSPC || code == EDQUOT)
		remedy = "free some space or choose another path (any earlier file is untouched)";
	return error_set(error, code, "cannot write %.300s: %s; %s", file->path, cause, remedy);
}

/* The mode for the new file, which is never more open than the old, or a negative errno. */
static int replacement_mode(const struct atomic_file *file)
{
	const char *name = text_base_name(file->path);
	struct stat old;
	if (fstatat(file->folder, name, &old, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? DEFFILEMODE : -errno;
	if (!S_ISREG(old.st_mode))
		return -EEXIST;
	if (faccessat(file->folder, name, W_OK, AT_EACCESS))
		return -errno;
	return (int)(old.st_mode & DEFFILEMODE);
}

static int create(struct atomic_file *file, mode_t mode)
{
	uint64_t unique;
	if (getrandom(&unique, sizeof(unique), GRND_NONBLOCK) != sizeof(unique))
		unique = (uint64_t)clock_unix_ns();
	char name[sizeof(file->name)];
	snprintf(name, sizeof(name), ".memwatch-%016" PRIx64, unique);
	int fd = openat(file->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return -errno;
	memcpy(file->name, name, sizeof(name));
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		memory_exhausted();
	setvbuf(file->stream, file->buffer, _IOFBF, sizeof(file->buffer));
	return 0;
}

int atomic_file_open(struct atomic_file *file, const char *path, struct error *error)
{
	*file = (struct atomic_file){.path = path, .folder = -1};
	char folder[PATH_MAX];
	if (strlen(path) >= sizeof(folder))
		return fail(file, ENAMETOOLONG, error);
	snprintf(folder, sizeof(folder), "%.*s", (int)(text_base_name(path) - path), path);

	int status = caller_begin_access();
	if (!status)
		status = file->folder = path_find(folder, 0);
	if (status >= 0)
		status = replacement_mode(file);
	if (status >= 0)
		status = create(file, (mode_t)status);
	caller_end_access();
	return status ? fail(file, -status, error) : 0;
}

static int rename_into_place(struct atomic_file *file)
{
	if (fflush(file->stream) || fsync(fileno(file->stream)))
		return -errno;
	int status = caller_begin_access();
	if (!status && renameat(file->folder, file->name, file->folder, text_base_name(file->path)))
		status = -errno;
	caller_end_access();
	return status;
}

int atomic_file_commit(struct atomic_file *file, int write_status, struct error *error)
{
	int status = write_status ? write_status : rename_into_place(file);
	if (status)
		return fail(file, -status, error);
	file->name[0] = '\0';
	return 0;
}

void atomic_file_close(struct atomic_file *file)
{
	if (file->stream)
		fclose(file->stream);
	if (file->name[0] && !caller_begin_access())
		unlinkat(file->folder, file->name, 0);
	caller_end_access();
	file_close(&file->folder);
}
