#include "observer/compose/parts.h"

void copy_runtime(const struct copy *copy)
{
	(void)copy;
}
