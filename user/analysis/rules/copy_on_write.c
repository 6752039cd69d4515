#include "analysis/rules.h"

void rule_copy_on_write(const struct subject *subject)
{
	(void)subject;
}
