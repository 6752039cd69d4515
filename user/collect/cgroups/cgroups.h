#pragma once

#include "collect/cgroups/hierarchy.h"

static inline void cgroups_start(struct cgroups *cgroups)
{
	hierarchy_find(&cgroups->hierarchy);
}
