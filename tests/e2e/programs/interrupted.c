/* Allocates, under a timer's signals, until a line comes. Code that can interrupt other code uses a
 * size of its own, which glibc serves from the thread's cache with no lock. */
#include <execinfo.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>

#include "program.h"

#define STACK_BYTES (256 * 1024UL)
#define MOST_FRAMES 64

static void churn(size_t size)
{
	void *volatile block = malloc(size);
	free(block);
}

static void set_timer(long microseconds)
{
	struct timeval period = {.tv_usec = microseconds};
	setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

FRAME static void run(void (*handler)(int), int flags)
{
	churn(100);
	churn(200);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
	say("{}");
	set_timer(1000);
	while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0)
		for (int i = 0; i < 1000; i++)
			churn(100);
	set_timer(0);
	say("{\"failed\":null}");
}

static void allocate(int signal)
{
	(void)signal;
	churn(200);
}

/* The handler's stack lies above the one that it interrupts. */
static void alternate_stack(char **arguments)
{
	(void)arguments;
	char stack[STACK_BYTES];
	sigaltstack(&(stack_t){stack, 0, sizeof(stack)}, NULL);
	run(allocate, SA_ONSTACK);
}

static ucontext_t contexts[2];

static void switch_fibers(int signal)
{
	(void)signal;
	static int current;
	current = !current;
	swapcontext(&contexts[!current], &contexts[current]);
}

static void allocate_for_ever(void)
{
	for (;;)
		churn(200);
}

static void fibers(char **arguments)
{
	(void)arguments;
	char stack[STACK_BYTES];
	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){stack, 0, sizeof(stack)};
	makecontext(&contexts[1], allocate_for_ever, 0);
	run(switch_fibers, 0);
}

static void *outermost_frame(void)
{
	void *frames[MOST_FRAMES];
	return frames[backtrace(frames, MOST_FRAMES) - 1];
}

static void *expected_frame;

static void take_sample(int signal)
{
	(void)signal;
	if (outermost_frame() == expected_frame)
		return;
	say("{\"failed\":\"a backtrace was cut\"}");
	_exit(1);
}

static void self_profiling(char **arguments)
{
	(void)arguments;
	expected_frame = outermost_frame();
	run(take_sample, 0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {{"alternate-stack", alternate_stack},
					    {"fibers", fibers},
					    {"self-profiling", self_profiling},
					    {0}};
	return run_mode(modes, argc, argv);
}
