#include "target/pressure.h"

#include <math.h>
#include <string.h>

#include "base/file.h"

double pressure_percent(const char *folder, const char *file)
{
	char text[256];
	file_read(text, sizeof(text), "%s/%s", folder, file);
	/* Read as two whole numbers, since the locale may have another decimal point. */
	int64_t whole = file_field(text, "some avg10=");
	const char *point = strchr(text, '.');
	int64_t hundredths = point ? file_field(point, ".") : UNKNOWN;
	return whole < 0 || hundredths < 0 ? NAN : (double)whole + (double)hundredths / 100;
}
