#include "analysis/rules.h"

void rule_page_tables(const struct subject *subject)
{
	(void)subject;
}
