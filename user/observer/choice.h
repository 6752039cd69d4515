/* Which processes are shown, and which of those are left unprobed and unread. */
#pragma once

#include "observer/state.h"

/* On failure there is nothing to free. */
int choice_compile(struct choice *choice, const struct observer_settings *settings,
		   struct error *error);
void choice_free(struct choice *choice);
void choice_apply(struct observer *observer, struct tracked *process);
