#include "collect/collectors.h"

const struct collector holders_collector = {.name = "holders"};
