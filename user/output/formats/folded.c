#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "output/formats/catalog.h"
#include "output/formats/formats.h"
#include "snapshot/headline.h"

static void put_name(FILE *out, const char *name)
{
	char safe[NAME_BYTES];
	text_printable(safe, sizeof(safe), name);
	for (char *separator = safe; (separator = strchr(separator, ';'));)
		*separator = ':';
	fputs_unlocked(safe, out);
}

static void put_site(FILE *out, const struct process *process, const struct site *site)
{
	char name[NAME_BYTES];
	put_name(out, process->name && *process->name ? process->name : "?");
	if (site->estimated)
		fputs(";[estimated]", out);
	if (site->truncated)
		fputs(";[truncated]", out);
	if (!site->frame_count)
		fputs(";[other sites]", out);
	for (size_t i = site->frame_count; i--;) {
		putc_unlocked(';', out);
		put_name(out, headline_frame_name(name, sizeof(name), &site->frames[i]));
	}
	fprintf(out, " %" PRId64 "\n", site->live_bytes);
}

int format_folded(FILE *out, const struct snapshot *snapshot)
{
	EACH (process, snapshot->processes, snapshot->process_count)
		EACH (site, process->sites, process->site_count)
			if (site->kind == SITE_HEAP && site->live_bytes &&
			    site->live_bytes != UNKNOWN)
				put_site(out, process, site);
	return format_status(out);
}
