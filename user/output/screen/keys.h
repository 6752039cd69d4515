/* What each key does. The view must be drawn between two keys: they act on what is shown. */
#pragma once

#include "output/screen/view.h"

struct binding {
	unsigned pages; /* a bit for each page on which it works */
	int keys[5];
	void (*act)(struct view *view, int argument);
	int argument;
	const char *names, *help; /* null if an earlier line of the help covers it */
};

/* The first that fits is taken. Ends with a null `act`. */
extern const struct binding keys_bindings[];

void keys_press(struct view *view, int key);
