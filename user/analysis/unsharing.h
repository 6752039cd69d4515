/* Copy-on-write growth: a forked process writes to pages that it shared, and each becomes its own.
 * Its resident size stays level while the host's memory goes. */
#pragma once

#include "analysis/growth.h"
#include "ledger/footprint.h"

/* In bytes. All zero unless this process is the one that writes. */
struct growth unsharing_of(const struct footprint_record *footprint);
