#include "collect/probes/cue.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int cues_open(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGRTMIN);
	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int cues_take(int fd)
{
	struct signalfd_siginfo signal;
	return read(fd, &signal, sizeof(signal)) == sizeof(signal) ? signal.ssi_int : -1;
}

bool cue_set(struct cue *cue, pid_t pid, int slot)
{
	clockid_t clock;
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
				 .sigev_signo = SIGRTMIN,
				 .sigev_value.sival_int = slot};
	cue->is_set =
		!clock_getcpuclockid(pid, &clock) && !timer_create(clock, &event, &cue->timer);
	if (cue->is_set &&
	    timer_settime(cue->timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL))
		cue_clear(cue);
	return cue->is_set;
}

void cue_clear(struct cue *cue)
{
	if (cue->is_set)
		timer_delete(cue->timer);
	cue->is_set = false;
}
