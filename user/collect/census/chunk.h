/* Superseded by ledger/size_classes.h. */
#pragma once

#include "collect/heaps/glibc/chunk.h"
