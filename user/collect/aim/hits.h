/* Turns the hits of watchpoints into calls. */
#pragma once

#include "bpf/aim.h"
#include "ledger/ledger.h"

void hits_take(struct image *image, const struct aim_record *hit);
