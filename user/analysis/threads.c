#include "analysis/threads.h"

#include <string.h>

#include "base/text.h"

/* glibc's and musl's names for it, and C11's. */
static bool creates_thread(const struct frame *frame)
{
	const char *name = frame->function;
	return name && (text_starts_with(name + strspn(name, "_"), "pthread_create") ||
			strcmp(name + strspn(name, "_"), "thrd_create") == 0);
}

const struct frame *threads_starter(const struct site *site)
{
	const struct frame *starter = NULL;
	EACH (frame, site->frames, site->frame_count)
		if (creates_thread(frame))
			starter = frame + 1 < site->frames + site->frame_count ? frame + 1 : frame;
	return starter;
}
