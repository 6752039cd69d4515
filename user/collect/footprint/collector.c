#include "collect/collectors.h"

const struct collector footprint_collector = {.name = "footprint"};
