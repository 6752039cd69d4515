#include <math.h>

#include "output/describe.h"
#include "output/formats/table/table.h"

#define BAR_COLUMNS 30

static struct short_text marked(const struct table *table, struct short_text figure, int64_t value,
				bool estimated)
{
	struct short_text out;
	snprintf(out.text, sizeof(out.text), "%s%s%.29s", estimated && value != UNKNOWN ? "~" : "",
		 table->changes && value > 0 ? "+" : "", figure.text);
	return out;
}

struct short_text table_bytes(const struct table *table, int64_t value, bool estimated)
{
	return marked(table, text_bytes(value), value, estimated);
}

struct short_text table_count(const struct table *table, int64_t value, bool estimated)
{
	return marked(table, text_count(value), value, estimated);
}

void table_add_bytes(const struct table *table, struct paragraph *line, const char *label,
		     int64_t value, bool estimated)
{
	if (value != UNKNOWN)
		paragraph_add(line, "%s %s", label, table_bytes(table, value, estimated).text);
}

void table_add_count(const struct table *table, struct paragraph *line, const char *label,
		     int64_t value)
{
	if (value != UNKNOWN)
		paragraph_add(line, "%s %s", label, table_count(table, value, false).text);
}

void table_add_growth(struct paragraph *line, double bytes_per_second)
{
	if (!isnan(bytes_per_second))
		paragraph_add(line, "growth %s", text_rate(bytes_per_second).text);
}

void table_add_age(struct paragraph *line, const char *label, double seconds)
{
	if (seconds >= DESCRIBE_OLD_READING_SECONDS)
		paragraph_add(line, "%s %s ago", label, text_duration(seconds).text);
}

void table_print_share(const struct table *table, int64_t part, int64_t whole)
{
	if (table->changes || part <= 0 || part > whole)
		return;
	double share = (double)part / (double)whole;
	fprintf(table->out, " %3.0f%%", share * 100);
	for (long i = 0; i < lround(share * BAR_COLUMNS); i++)
		fputs(i ? "#" : "  #", table->out);
}

size_t table_rows(const struct table *table, size_t count, size_t brief)
{
	return table->full ? count : MIN(count, brief);
}

void table_end_titles(const struct table *table, size_t shown, size_t count)
{
	if (shown < count)
		fprintf(table->out, " (top %zu of %zu)", shown, count);
	fputc('\n', table->out);
}
