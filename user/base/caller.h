/* The user who called sudo. Root acts for that user, and so should do no more than they could. */
#pragma once

#include <sys/types.h>

#include "base/basics.h"

struct caller {
	uid_t uid;
	gid_t gid;
	char name[64];
	gid_t *groups;
	int group_count;
};

/* Null unless we are root, and another user called sudo. */
const struct caller *caller_get(void);

/* Gives up being root for good, if there is a caller. */
int caller_become(void);

/* Until caller_end_access(), this thread reaches and creates files as the caller would. */
int caller_begin_access(void);
void caller_end_access(void);
/* From now on caller_begin_access() does nothing: the files that we write are our own. */
void caller_keep_files(void);
