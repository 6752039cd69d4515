/* Usage: FILE FOLDER. Mounts FOLDER, in which every name is a copy of FILE. After a line of input,
 * reads hang; after the next, they are answered again. */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int file;
static atomic_bool is_stalled;

static int describe(const char *path, struct stat *status, struct fuse_file_info *info)
{
	(void)info;
	fstat(file, status);
	if (strcmp(path, "/") == 0)
		status->st_mode = S_IFDIR | 0755;
	return strchr(path, '.') ? -ENOENT : 0;
}

static int read_copy(const char *path, char *bytes, size_t size, off_t offset,
		     struct fuse_file_info *info)
{
	(void)path;
	(void)info;
	while (is_stalled)
		usleep(10000);
	return (int)pread(file, bytes, size, offset);
}

/* Without this, the kernel would stop asking at every close. */
static int flush(const char *path, struct fuse_file_info *info)
{
	(void)path;
	(void)info;
	return 0;
}

static void *obey(void *unused)
{
	for (int order = 0; order != EOF; order = getchar()) {
		is_stalled = order && !is_stalled;
		puts("{}");
		fflush(stdout);
	}
	_exit(0);
	return unused;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = describe, .read = read_copy, .flush = flush};
	struct fuse *mount =
		fuse_new(&(struct fuse_args){1, argv, 0}, &operations, sizeof(operations), NULL);
	if (argc != 3 || !mount || (file = open(argv[1], O_RDONLY)) < 0 ||
	    fuse_mount(mount, argv[2]))
		return 1;
	pthread_t thread;
	pthread_create(&thread, NULL, obey, NULL);
	return fuse_loop_mt(mount, 0);
}
