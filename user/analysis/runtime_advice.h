/* What to tell of a runtime when memwatch cannot see into its heap or its frames. */
#pragma once

#include "analysis/rules.h"

/* The command of the runtime's own tool, as the end of a sentence. */
const char *runtime_advice_text(const struct subject *subject);
/* Adds to the findings that the general rule has made. */
void runtime_advice_add(const struct subject *subject);
