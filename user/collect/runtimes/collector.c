#include "collect/collectors.h"

const struct collector runtimes_collector = {.name = "runtimes"};
