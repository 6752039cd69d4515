/* Sends messages down a channel from a thread of its own, so that whoever posts one never waits
 * for the other end. */
#pragma once

#include "base/basics.h"

/* Null on failure, with errno set. */
struct outbox *outbox_start(int channel);
/* Copies the message, and `fd` unless it is -1. Fails with ENOBUFS if too much is waiting. */
int outbox_post(struct outbox *outbox, const void *message, size_t size, int fd);
/* Shut the channel down first. What is still waiting is dropped. */
void outbox_stop(struct outbox *outbox);
