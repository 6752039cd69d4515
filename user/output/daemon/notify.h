/* systemd's notification protocol. Under any other parent these do nothing. */
#pragma once

#include "base/basics.h"

/* Sends lines such as "READY=1". */
PRINTF_LIKE(1) void notify_send(const char *format, ...);
/* Feeds the watchdog if it is due. `*fed_ns` starts at 0. */
void notify_feed_watchdog(int64_t *fed_ns);
