#include "output/daemon/capabilities.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The unit and the DaemonSet in deploy/ list the same. */
static const int needed[] = {
	CAP_BPF,	     /* load programs and maps */
	CAP_PERFMON,	     /* attach them to tracepoints */
	CAP_SYS_ADMIN,	     /* place uprobes, open mapped files, mount tracefs */
	CAP_SYS_PTRACE,	     /* read other users' processes */
	CAP_DAC_READ_SEARCH, /* open their /proc files, programs and libraries */
	CAP_SETUID,	     /* run the worker as nobody */
	CAP_SETGID,
	CAP_KILL,	  /* end that worker when it hangs */
	CAP_SYS_NICE,	  /* let the guard take probes out on time on a busy host */
	CAP_SYS_RESOURCE, /* lock the maps' memory before Linux 5.11 */
};

int capabilities_drop(struct error *error)
{
	uint64_t keep = 0;
	EACH (capability, needed, COUNT_OF(needed))
		keep |= 1ULL << *capability;

	/* This fails without CAP_SETPCAP; no_new_privs alone then stops an exec regaining any. */
	for (int capability = 0; capability < 64; capability++)
		if (!(keep >> capability & 1))
			prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);

	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
	long failed = syscall(SYS_capget, &header, sets);
	EACH (set, sets, COUNT_OF(sets)) {
		set->effective &= (uint32_t)keep;
		set->permitted &= (uint32_t)keep;
		set->inheritable &= (uint32_t)keep;
		keep >>= 32;
	}
	if (failed || syscall(SYS_capset, &header, sets) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return error_set(
			error, errno,
			"cannot drop capabilities: %m; let memwatch call capset and prctl");
	return 0;
}
