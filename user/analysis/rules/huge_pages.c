#include "analysis/rules.h"

void rule_huge_pages(const struct subject *subject)
{
	(void)subject;
}
