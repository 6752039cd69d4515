#include "output/daemon/exposition.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void exposition_write_header(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP memwatch_%s %s\n# TYPE memwatch_%s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

void exposition_write_sample(FILE *out, const char *name, const char *labels,
			     const char *more_labels, double value)
{
	if (!isfinite(value))
		return;
	fprintf(out, *labels || *more_labels ? "memwatch_%s{%s%s%s}" : "memwatch_%s", name, labels,
		*labels && *more_labels ? "," : "", more_labels);
	/* Most values are whole, and those print several times as fast. */
	if (value == trunc(value) && fabs(value) < 0x1p63)
		fprintf(out, " %" PRId64 "\n", (int64_t)value);
	else
		fprintf(out, " %.6g\n", value);
}

void exposition_write_labelled(FILE *out, const char *name, const char *labels, const char *key,
			       const char *key_value, double value)
{
	char label[64];
	snprintf(label, sizeof(label), "%s=\"%s\"", key, key_value);
	exposition_write_sample(out, name, labels, label, value);
}
