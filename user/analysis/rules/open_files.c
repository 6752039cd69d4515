#include "analysis/rules.h"

void rule_open_files(const struct subject *subject)
{
	(void)subject;
}
