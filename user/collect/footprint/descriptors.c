#include "collect/collectors.h"

const struct collector open_files_collector = {.name = "open_files"};
