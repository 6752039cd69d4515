/* What memwatch itself costs and has lost. */
#pragma once

#include "observer/state.h"

struct observer_info own_cost_measure(struct observer *observer);
