#include "collect/footprint/usage.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/footprint/page_sample.h"
#include "snapshot/amount.h"
#include "target/stat.h"
#include "target/status.h"

/* Empty page tables take as long to walk as full ones. */
#define COUNTED_PAGE_TABLE_BYTES (4 * MIB)
/* With fewer, what they waste cannot matter. */
#define LOOKED_AT_HUGE_BYTES (32 * MIB)

static int64_t kib_field(const char *text, const char *key)
{
	return MAX(amount_multiply(file_field(text, key), KIB), 0);
}

static int count(struct page_usage *usage, pid_t task)
{
	char text[4 * KIB];
	ssize_t length = file_read(text, sizeof(text), "/proc/%d/smaps_rollup", task);
	if (length <= 0)
		return length ? (int)length : -ESRCH;
	usage->anon_bytes = kib_field(text, "Anonymous:");
	usage->proportional_bytes = kib_field(text, "Pss:");
	usage->proportional_anon_bytes = kib_field(text, "Pss_Anon:");
	usage->private_bytes =
		kib_field(text, "Private_Clean:") + kib_field(text, "Private_Dirty:");
	usage->lazy_free_bytes = kib_field(text, "LazyFree:");
	usage->anon_huge_page_bytes = kib_field(text, "AnonHugePages:");
	usage->huge_page_bytes = usage->anon_huge_page_bytes + kib_field(text, "ShmemPmdMapped:") +
				 kib_field(text, "FilePmdMapped:");
	return 0;
}

static int64_t part_of(int64_t bytes, double part, double whole)
{
	return whole > 0 ? (int64_t)((double)bytes * part / whole) : 0;
}

/* Whether the sample found about as much as is there. It misses pages that are scattered thinly
 * over terabytes. */
static bool is_faithful(const struct page_sample *sample, int64_t anon, int64_t backed)
{
	double resident = (double)(anon + backed), slack = resident / 4;
	return sample->anon.resident > (double)anon - slack &&
	       sample->anon.resident < (double)anon + slack &&
	       sample->backed.resident > (double)backed - slack &&
	       sample->backed.resident < (double)backed + slack;
}

/* The sample gives shares, which are applied to the kernel's totals. */
static void estimate(struct page_usage *usage, const struct page_sample *sample, int64_t backed)
{
	const struct page_tally *own = &sample->anon, *files = &sample->backed;
	int64_t anon = usage->anon_bytes;
	usage->estimated = true;
	if (!is_faithful(sample, anon, backed)) {
		usage->unavailable = "its pages are too scattered to sample, and counting them all "
				     "would hold it up";
		return;
	}
	usage->private_bytes = part_of(anon, own->private, own->resident) +
			       part_of(backed, files->private, files->resident);
	if (!sample->has_flags) {
		usage->unavailable = "sampling so large a process needs /proc/kpageflags, and "
				     "CAP_SYS_ADMIN";
		return;
	}
	usage->proportional_anon_bytes = part_of(anon, own->proportional, own->resident);
	usage->proportional_bytes = usage->proportional_anon_bytes +
				    part_of(backed, files->proportional, files->resident);
	usage->lazy_free_bytes = part_of(anon, own->lazy_free, own->resident);
	usage->anon_huge_page_bytes = part_of(anon, own->huge, own->resident);
	usage->huge_page_bytes =
		usage->anon_huge_page_bytes + part_of(backed, files->huge, files->resident);
}

int usage_read(struct page_usage *usage, pid_t task, bool may_touch, int64_t *locked_ns)
{
	struct status_text status;
	struct process_stat stat;
	int result = status_read(&status, task);
	if (result || (result = stat_read(&stat, task)))
		return result;
	*usage = footprint_unknown_usage();
	usage->time_ns = clock_monotonic_ns();
	usage->faults = stat.minor_faults;
	usage->anon_bytes = kib_field(status.text, "RssAnon:");
	usage->swap_bytes = kib_field(status.text, "VmSwap:");
	int64_t backed = kib_field(status.text, "RssFile:") + kib_field(status.text, "RssShmem:");
	int64_t resident = usage->anon_bytes + backed, began_ns = clock_thread_cpu_ns();
	bool small = resident <= USAGE_COUNTED_BYTES &&
		     kib_field(status.text, "VmPTE:") <= COUNTED_PAGE_TABLE_BYTES;
	if (small)
		result = count(usage, task);
	*locked_ns = clock_thread_cpu_ns() - began_ns;

	if (!result &&
	    (!small || (may_touch && usage->anon_huge_page_bytes >= LOOKED_AT_HUGE_BYTES))) {
		struct page_sample sample;
		result = page_sample_take(&sample, task, resident, may_touch);
		*locked_ns += sample.locked_ns;
		if (!result && !small)
			estimate(usage, &sample, backed);
		if (!result && sample.huge_pages_read && usage->anon_huge_page_bytes != UNKNOWN)
			usage->unused_huge_page_bytes =
				part_of(usage->anon_huge_page_bytes, sample.huge_pages_of_zeros,
					sample.huge_pages_read);
	}
	usage->huge_page_bytes =
		amount_add(usage->huge_page_bytes, kib_field(status.text, "HugetlbPages:"));
	return result;
}
