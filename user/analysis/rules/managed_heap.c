#include "analysis/rules.h"

void rule_managed_heap(const struct subject *subject)
{
	(void)subject;
}
