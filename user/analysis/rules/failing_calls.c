#include "analysis/rules.h"

void rule_failing_calls(const struct subject *subject)
{
	(void)subject;
}
