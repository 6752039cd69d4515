#include "collect/collectors.h"

const struct collector host_collector = {.name = "host"};
