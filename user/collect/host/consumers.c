#include "collect/collectors.h"

const struct collector consumers_collector = {.name = "consumers"};
