/* Enters mapping calls and sampled blocks in an image's profile. */
#pragma once

#include "ledger/ledger.h"

/* Records of other kinds are left alone. The record's stack must have been entered before. */
void profile_take_record(struct ledger *ledger, struct image *image,
			 const struct image_header *record);
