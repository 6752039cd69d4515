#include "observer/compose/parts.h"

void copy_holders(const struct copy *copy)
{
	(void)copy;
}
