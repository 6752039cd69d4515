#include "target/refusals.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "target/maps.h"

#define ADDRESS_SPACE_BYTES (1ULL << 47)

const char *const syscall_names[CALL_COUNT] = {"mmap",	"munmap", "mremap",  "brk",
					       "shmat", "shmdt",  "mprotect"};

/* Causes that need no figures. CALL_COUNT stands for any call. */
static const struct {
	enum syscall call;
	int error;
	const char *cause;
} causes[] = {
	{CALL_MMAP, EEXIST, "MAP_FIXED_NOREPLACE found the range already mapped"},
	{CALL_MMAP, EBADF, "the descriptor is not open, and MAP_ANONYMOUS is not set"},
	{CALL_MMAP, EACCES, "the file is not open for this kind of access"},
	{CALL_MMAP, ENODEV, "this kind of file cannot be mapped"},
	{CALL_MMAP, EPERM, "a file seal, a noexec mount or a security policy forbids it"},
	{CALL_MREMAP, EFAULT, "the old range is not one whole mapping"},
	{CALL_MPROTECT, ENOMEM, "part of the range is not mapped, or a memory limit was reached"},
	{CALL_MPROTECT, EACCES, "the mapped file or a security policy forbids this access"},
	{CALL_SHMAT, EINVAL, "there is no such segment, or the address is not aligned"},
	{CALL_SHMDT, EINVAL, "no segment is attached at that address"},
	{CALL_COUNT, EAGAIN, "it would pass the limit on locked memory (ulimit -l)"},
	{CALL_COUNT, EPERM, "the range is sealed, or a security policy forbids it"},
};

#define SAY(...) (snprintf(out, size, __VA_ARGS__) > 0)

static bool explain_invalid(const struct refusal *refusal, char *out, size_t size)
{
	const __u64 *argument = refusal->arguments;
	__u64 in_page = getpagesize() - 1;
	bool maps = refusal->call == CALL_MMAP;
	if (refusal->call == CALL_SHMAT || refusal->call == CALL_SHMDT)
		return false;
	if (argument[0] & in_page && (!maps || argument[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
		return SAY("address 0x%llx is not aligned to a page", argument[0]);
	if (maps && argument[5] & in_page)
		return SAY("offset %llu is not aligned to a page", argument[5]);
	if (!argument[refusal->call == CALL_MREMAP ? 2 : 1])
		return SAY("the length is 0");
	if (maps && !(argument[3] & (MAP_SHARED | MAP_PRIVATE)))
		return SAY("the flags have neither MAP_SHARED nor MAP_PRIVATE");
	if (argument[1] >= ADDRESS_SPACE_BYTES || argument[0] + argument[1] >= ADDRESS_SPACE_BYTES)
		return SAY("the range runs past the end of the address space");
	return false;
}

static bool is_at_map_limit(pid_t task)
{
	struct maps maps;
	maps_read(&maps, task);
	int64_t count = (int64_t)maps.count;
	maps_free(&maps);
	return count && count + 8 >= file_number("/proc/sys/vm/max_map_count");
}

static bool explain_no_memory(const struct refusal *refusal, char *out, size_t size)
{
	const __u64 *argument = refusal->arguments;
	enum syscall call = refusal->call;
	__u64 length = call == CALL_MREMAP ? argument[2] : call == CALL_MMAP ? argument[1] : 0;
	struct short_text asked = text_bytes((int64_t)MIN(length, INT64_MAX));
	char limits[4096];
	file_read(limits, sizeof(limits), "/proc/%d/limits", refusal->task);
	int64_t space = file_field(limits, "Max address space");
	int64_t data = file_field(limits, "Max data size");

	if (length >= ADDRESS_SPACE_BYTES)
		return SAY("a length of %s is more than the address space holds", asked.text);
	if (call == CALL_MMAP && argument[3] & MAP_HUGETLB)
		return SAY("too few huge pages are reserved (vm.nr_hugepages)");
	if (space != UNKNOWN && (refusal->mapped_bytes + length > (__u64)space || call == CALL_BRK))
		return SAY("it would pass the address-space limit of %s (RLIMIT_AS, ulimit -v)",
			   text_bytes(space).text);
	if (is_at_map_limit(refusal->task))
		return SAY("the process has as many mappings as vm.max_map_count allows");
	if (call == CALL_MPROTECT)
		return false;
	if (call == CALL_MREMAP && !(argument[3] & MREMAP_MAYMOVE))
		return SAY("it cannot grow in place, and MREMAP_MAYMOVE is not set");
	if (data != UNKNOWN)
		return SAY("it would pass the data limit of %s (RLIMIT_DATA, ulimit -d)",
			   text_bytes(data).text);
	if (call == CALL_BRK)
		return SAY(
			"the heap has met another mapping, or vm.overcommit_memory refuses more");
	return SAY("%s is more than vm.overcommit_memory or the free address space allows%s",
		   asked.text, refusal->task ? "" : ", or passes a limit of the process");
}

static bool explain(const struct refusal *refusal, char *out, size_t size)
{
	const __u64 *argument = refusal->arguments;
	int error = refusal->error;
	if (refusal->call == CALL_MMAP && (error == EPERM || error == EACCES) &&
	    argument[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE) &&
	    argument[0] < (__u64)MAX(file_number("/proc/sys/vm/mmap_min_addr"), 1))
		return SAY("address 0x%llx is below vm.mmap_min_addr", argument[0]);
	if (error == EINVAL && explain_invalid(refusal, out, size))
		return true;
	if (error == ENOMEM && explain_no_memory(refusal, out, size))
		return true;
	EACH (known, causes, COUNT_OF(causes))
		if (known->error == error &&
		    (known->call == refusal->call || known->call == CALL_COUNT))
			return SAY("%s", known->cause);
	return false;
}

/* Programs try these to see what they can have, and carry on without. */
static bool is_mere_try(const struct refusal *refusal)
{
	const __u64 *argument = refusal->arguments;
	if (refusal->call == CALL_MMAP)
		return argument[1] >= ADDRESS_SPACE_BYTES || argument[3] & MAP_HUGETLB;
	if (refusal->call == CALL_MREMAP)
		return argument[2] >= ADDRESS_SPACE_BYTES || !(argument[3] & MREMAP_MAYMOVE);
	/* malloc turns to mmap when brk fails. */
	return refusal->call == CALL_BRK ||
	       (refusal->call == CALL_MPROTECT && !is_at_map_limit(refusal->task));
}

bool refusal_explain(const struct refusal *refusal, char *out, size_t size)
{
	if (!explain(refusal, out, size))
		snprintf(out, size, "%s; the arguments began 0x%llx, 0x%llx, 0x%llx",
			 strerror(refusal->error), refusal->arguments[0], refusal->arguments[1],
			 refusal->arguments[2]);
	return (refusal->error == ENOMEM || refusal->error == EAGAIN) && !is_mere_try(refusal);
}
