#include "collect/collectors.h"

const struct collector aim_collector = {.name = "aim"};
