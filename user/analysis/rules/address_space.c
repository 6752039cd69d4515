#include "analysis/rules.h"

void rule_address_space(const struct subject *subject)
{
	(void)subject;
}
