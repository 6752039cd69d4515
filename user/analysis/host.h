/* The findings of the host: growth of what no process owns, and strict overcommit. */
#pragma once

#include "ledger/ledger.h"

void host_add_findings(struct snapshot *snapshot, const struct ledger *ledger, int64_t now_ns);
