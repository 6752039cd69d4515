#include "output/save.h"

#include <fnmatch.h>

#include "base/text.h"
#include "output/draft.h"
#include "output/formats/formats.h"

static const struct format {
	const char *pattern;
	int (*write)(FILE *out, const struct snapshot *snapshot);
} formats[] = {
	{"*.json", format_json},     {"*.html", format_html},	     {"*.pb.gz", format_pprof},
	{"*.folded", format_folded}, {"massif.out*", format_massif},
};

static const struct format *find_format(const char *path, struct error *error)
{
	char names[128];
	size_t used = 0;
	EACH (format, formats, COUNT_OF(formats)) {
		if (fnmatch(format->pattern, text_base_name(path), FNM_CASEFOLD) == 0)
			return format;
		used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s",
					 used ? ", " : "", format->pattern);
	}
	error_set(error, EINVAL, "cannot tell the format of %.300s from its name; use one of %s",
		  path, names);
	return NULL;
}

int save_check(const char *path, struct error *error)
{
	if (!find_format(path, error))
		return -EINVAL;
	struct draft draft;
	int status = draft_open(&draft, path, error);
	draft_close(&draft);
	return status;
}

int save_snapshot(const char *path, const struct snapshot *snapshot, struct error *error)
{
	const struct format *format = find_format(path, error);
	if (!format)
		return -EINVAL;
	if (format->write == format_massif && !snapshot->process_count)
		return error_set(error, ESRCH, "cannot write %.300s: the run holds no process",
				 path);
	struct draft draft;
	int status = draft_open(&draft, path, error);
	if (!status)
		status = draft_publish(&draft, format->write(draft.file, snapshot), error);
	draft_close(&draft);
	return status;
}
