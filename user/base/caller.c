#include "base/caller.h"

#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

#define NO_ID ((unsigned)-1)

static struct caller caller, self;
static bool keeps_files;

static unsigned id_from(const char *variable)
{
	const char *text = getenv(variable);
	if (!text)
		return NO_ID;
	char *end;
	unsigned long id = strtoul(text, &end, 10);
	return end == text || *end || id > NO_ID ? NO_ID : (unsigned)id;
}

static void find_caller(void)
{
	uid_t uid = id_from("SUDO_UID");
	if (geteuid() != 0 || uid == 0 || uid == NO_ID)
		return;
	const struct passwd *user = getpwuid(uid);
	caller = (struct caller){.uid = uid, .gid = id_from("SUDO_GID")};
	if (caller.gid == NO_ID)
		caller.gid = user ? user->pw_gid : uid;
	snprintf(caller.name, sizeof(caller.name), "user %u", uid);
	if (user) {
		snprintf(caller.name, sizeof(caller.name), "%s", user->pw_name);
		while (getgrouplist(user->pw_name, caller.gid, caller.groups, &caller.group_count) <
		       0)
			caller.groups =
				memory_resize(caller.groups, caller.group_count, sizeof(gid_t));
	}
	self = (struct caller){.uid = 0, .gid = getegid(), .group_count = getgroups(0, NULL)};
	self.groups = memory_new(self.group_count, sizeof(gid_t));
	self.group_count = getgroups(self.group_count, self.groups);
}

const struct caller *caller_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_caller);
	return caller.uid ? &caller : NULL;
}

int caller_become(void)
{
	if (!caller_get())
		return 0;
	const struct passwd *user = getpwuid(caller.uid);
	if (user) {
		setenv("HOME", user->pw_dir, true);
		setenv("USER", user->pw_name, true);
		setenv("LOGNAME", user->pw_name, true);
	}
	if (setgroups(caller.group_count, caller.groups) || setgid(caller.gid) ||
	    setuid(caller.uid))
		return -errno;
	return 0;
}

/* The kernel keeps these for each thread. glibc's setgroups() would change every thread's. */
static int access_files_as(const struct caller *user)
{
	bool has_groups = !syscall(SYS_setgroups, user->group_count, user->groups);
	setfsgid(user->gid);
	setfsuid(user->uid);
	/* These report no failure, but given an invalid id they return the one in force. */
	bool has_ids = (gid_t)setfsgid(NO_ID) == user->gid && (uid_t)setfsuid(NO_ID) == user->uid;
	return has_groups && has_ids ? 0 : -EPERM;
}

int caller_begin_access(void)
{
	return caller_get() && !keeps_files ? access_files_as(&caller) : 0;
}

void caller_end_access(void)
{
	if (caller_get() && !keeps_files)
		access_files_as(&self);
}

void caller_keep_files(void)
{
	keeps_files = true;
}
