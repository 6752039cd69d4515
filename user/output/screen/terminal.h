/* The terminal: its modes, its signals, and output that never blocks. There is one at a time. */
#pragma once

#include <poll.h>

#include "base/error.h"

#define TERMINAL_POLL_COUNT 2

/* Starts ncurses. Call terminal_close() even on failure. */
int terminal_open(struct error *error);
void terminal_close(void);

/* Fills TERMINAL_POLL_COUNT entries; pass them to terminal_serve() after poll(). */
void terminal_prepare_poll(struct pollfd *entries);
/* Handles resizing, Ctrl-Z and resuming. False once the terminal has hung up. */
bool terminal_serve(const struct pollfd *entries);
/* The next key that waits, as getch() gives it, or ERR. */
int terminal_key(void);
/* Shows what was drawn. While the terminal is busy with an earlier frame, this one is skipped. */
void terminal_show(void);
