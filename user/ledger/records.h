/* Enters in the ledger the records that BPF sends through its ring. */
#pragma once

#include "ledger/ledger.h"

/* A libbpf ring callback, with the ledger as its context. */
int records_take(void *ledger, void *record, size_t size);
