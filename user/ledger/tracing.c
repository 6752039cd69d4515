#include "ledger/tracing.h"

#include <stdlib.h>

void tracing_record_free(struct tracing_record *record)
{
	free(record->order);
	free(record->costs);
	free(record->failures);
}
