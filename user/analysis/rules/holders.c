#include "analysis/rules.h"

void rule_holders(const struct subject *subject)
{
	(void)subject;
}
