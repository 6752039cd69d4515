#include "analysis/rules.h"

void rule_threads(const struct subject *subject)
{
	(void)subject;
}
