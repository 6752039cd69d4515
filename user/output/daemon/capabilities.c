#include "output/daemon/capabilities.h"

#include <errno.h>
#include <sys/capability.h>
#include <sys/prctl.h>

/* deploy/memwatch.service lists the same. */
static const cap_value_t needed[] = {
	CAP_BPF,	     /* load programs and maps */
	CAP_PERFMON,	     /* attach them to tracepoints */
	CAP_SYS_ADMIN,	     /* place uprobes, open mapped files, mount tracefs */
	CAP_SYS_PTRACE,	     /* read other users' processes */
	CAP_DAC_READ_SEARCH, /* open their /proc files, programs and libraries */
	CAP_SETUID,	     /* give the sandboxed children a user of their own */
	CAP_SETGID,
	CAP_KILL,	  /* end one that hangs */
	CAP_SYS_NICE,	  /* let the guard take probes out on time on a busy host */
	CAP_SYS_RESOURCE, /* lock the maps' memory before Linux 5.11 */
};

static bool is_needed(cap_value_t capability)
{
	EACH (each, needed, COUNT_OF(needed))
		if (*each == capability)
			return true;
	return false;
}

int capabilities_drop(struct error *error)
{
	static const cap_flag_t sets[] = {CAP_EFFECTIVE, CAP_PERMITTED, CAP_INHERITABLE};
	cap_t held = cap_get_proc();
	for (cap_value_t capability = 0; held && capability < cap_max_bits(); capability++) {
		if (is_needed(capability))
			continue;
		/* This fails without CAP_SETPCAP; no_new_privs alone then stops an exec regaining
		 * it. */
		cap_drop_bound(capability);
		EACH (set, sets, COUNT_OF(sets))
			cap_set_flag(held, *set, 1, &capability, CAP_CLEAR);
	}
	int result = 0;
	if (!held || cap_set_proc(held) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		result = error_set(
			error, errno,
			"cannot drop capabilities: %m; let memwatch call capset and prctl");
	cap_free(held);
	return result;
}
