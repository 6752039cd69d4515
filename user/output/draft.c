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

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_LINKS 40
#define NO_ID ((unsigned)-1)
/* Stands for a link that someone else could have planted; no call made here gives it. */
#define UNTRUSTED_LINK EXDEV

static unsigned sudo_id(const char *variable)
{
	const char *text = geteuid() == 0 ? getenv(variable) : NULL;
	if (!text)
		return NO_ID;
	char *end;
	unsigned long id = strtoul(text, &end, 10);
	return end == text || *end || id > NO_ID ? NO_ID : (unsigned)id;
}

static int open_folder(int start, char *path, int *links);

/* Follows a link only if it is root's or the caller's own. */
static int open_step(int folder, const char *name, int *links)
{
	/* With O_DIRECTORY, an automount point is mounted. */
	int fd = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0 || errno != ENOTDIR)
		return fd >= 0 ? fd : -errno;

	char target[PATH_MAX] = "";
	struct stat link;
	fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	bool is_link = fd >= 0 && fstat(fd, &link) == 0 &&
		       readlinkat(fd, "", target, sizeof(target) - 1) > 0;
	file_close(&fd);
	if (!is_link)
		return -ENOTDIR;
	if (geteuid() == 0 && link.st_uid != 0 && link.st_uid != sudo_id("SUDO_UID"))
		return -UNTRUSTED_LINK;
	return ++*links > MAX_LINKS ? -ELOOP : open_folder(folder, target, links);
}

/* Consumes `path`. Returns a descriptor or a negative errno. */
static int open_folder(int start, char *path, int *links)
{
	int folder = open_step(start, *path == '/' ? "/" : ".", links);
	for (const char *name; folder >= 0 && (name = strsep(&path, "/"));) {
		int next = open_step(folder, *name ? name : ".", links);
		close(folder);
		folder = next;
	}
	return folder;
}

static int fail(const struct draft *draft, int code, struct error *error)
{
	const char *cause = strerror(code), *remedy = "choose another path";
	if (code == UNTRUSTED_LINK)
		cause = "the path goes through another user's symbolic link";
	else if (code == EEXIST)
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
	if (geteuid() != 0 && faccessat(draft->folder, name, W_OK, AT_EACCESS))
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

	int status = open_folder(AT_FDCWD, folder, &(int){0});
	if (status >= 0) {
		draft->folder = status;
		status = replacement_mode(draft);
	}
	if (status >= 0)
		status = create(draft, (mode_t)status);
	return status ? fail(draft, -status, error) : 0;
}

int draft_publish(struct draft *draft, int write_status, struct error *error)
{
	if (write_status)
		return fail(draft, -write_status, error);
	int fd = fileno(draft->file);
	if (fflush(draft->file) || fsync(fd))
		return fail(draft, errno, error);
	/* Some file systems have no owners, and the run is worth more than its owner. */
	if (fchown(fd, sudo_id("SUDO_UID"), sudo_id("SUDO_GID")))
		log_line("%s could not be given to the user who called sudo: %m", draft->path);
	if (renameat(draft->folder, draft->name, draft->folder, text_base_name(draft->path)))
		return fail(draft, errno, error);
	draft->name[0] = '\0';
	return 0;
}

void draft_close(struct draft *draft)
{
	if (draft->file)
		fclose(draft->file);
	if (draft->name[0])
		unlinkat(draft->folder, draft->name, 0);
	file_close(&draft->folder);
}
