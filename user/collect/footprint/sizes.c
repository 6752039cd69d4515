#include "collect/collectors.h"

const struct collector sizes_collector = {.name = "sizes"};
