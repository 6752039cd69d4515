#include "observer/compose/parts.h"

void copy_system(const struct observer *observer, enum composition composition,
		 struct snapshot *snapshot)
{
	(void)observer, (void)composition, (void)snapshot;
}
