#include "collect/probes/calibrate.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/clock.h"
#include "target/maps.h"

#define CALLS_A_ROUND 64
#define ROUNDS 5
/* No trap is this quick: the probes did not fire. */
#define IMPLAUSIBLE_NS 30

void calibrate_emulated(void);
void calibrate_stepped(void);
void calibrate_returning(void);

#define FUNCTION(name, code) \
	".globl " #name "\n.hidden " #name "\n.balign 16\n" #name ":\n" code "\n"
#ifdef __x86_64__
#define EMULATED "push %rbx\npop %rbx\nxor %eax, %eax\nret"
#define STEPPED "xor %eax, %eax\nret"
#else
#define EMULATED "b 1f\n1: mov x0, #0\nret"
#define STEPPED "mov x0, #0\nret"
#endif
__asm__(".pushsection .text\n" FUNCTION(calibrate_emulated, EMULATED)
		FUNCTION(calibrate_stepped, STEPPED)
			FUNCTION(calibrate_returning, EMULATED) ".popsection");

static uint32_t time_call_ns(void (*function)(void))
{
	int64_t best = INT64_MAX;
	for (int round = 0; round < ROUNDS; round++) {
		int64_t began = clock_monotonic_ns();
		for (int call = 0; call < CALLS_A_ROUND; call++)
			function();
		int64_t took = clock_monotonic_ns() - began;
		best = MIN(best, took);
	}
	return (uint32_t)(best / CALLS_A_ROUND);
}

/* From here on, any syscall but exit_group is fatal. */
static void forbid_syscalls(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules});
}

static _Noreturn void run_child(int channel)
{
	struct probe_costs costs = {0};
	if (channel_receive(channel, &costs, sizeof(costs), NULL, -1) <= 0)
		_exit(0);
	costs.emulated_ns = time_call_ns(calibrate_emulated);
	costs.stepped_ns = time_call_ns(calibrate_stepped);
	channel_send(channel, &costs, sizeof(costs), NULL);
	uint32_t both_ns = time_call_ns(calibrate_returning);
	costs.return_ns = both_ns - MIN(both_ns, costs.emulated_ns);
	channel_send(channel, &costs, sizeof(costs), NULL);
	forbid_syscalls();
	calibrate_returning();
	_exit(0);
}

static struct probe_file *own_file(struct prober *prober)
{
	struct maps maps;
	errno = -maps_read(&maps, getpid(), false);
	const struct region *text = maps_find(&maps, (uintptr_t)calibrate_emulated);
	if (!text)
		return NULL;
	uint64_t to_offset = text->offset - text->start;
	maps_free(&maps);
	const struct plan plan = {
		.entry_count = 3,
		.entries = {{(uintptr_t)calibrate_emulated + to_offset, ROLE_FREE, false},
			    {(uintptr_t)calibrate_stepped + to_offset, ROLE_FREE, true},
			    {(uintptr_t)calibrate_returning + to_offset, ROLE_MALLOC, false}},
	};
	return probe_files_add(prober, 0, open("/proc/self/exe", O_RDONLY | O_CLOEXEC), &plan);
}

static int measure(struct prober *prober, pid_t child, int channel, struct probe_costs *costs)
{
	struct probe_file *file = own_file(prober);
	if (!file)
		return -errno;
	struct armed armed = {0};
	int result = prober_arm(
		prober, file,
		&(struct arming){child, child, {.idle = ALL_ROLES}, .return_probes = true}, &armed);
	if (!result)
		result = channel_send(channel, costs, sizeof(*costs), NULL);
	while (!result && channel_receive(channel, costs, sizeof(*costs), NULL, -1) > 0)
		continue;
	prober_disarm(&armed, NULL);
	probe_files_drop_unused(prober);
	return !result && costs->stepped_ns < IMPLAUSIBLE_NS ? -ENOTSUP : result;
}

struct probe_costs calibrate(struct prober *prober)
{
	int ends[2];
	struct probe_costs costs = {.error = -channel_pair(ends)};
	if (costs.error)
		return costs;
	pid_t child = fork();
	if (child == 0) {
		close(ends[0]);
		run_child(ends[1]);
	}
	int result = child < 0 ? -errno : 0, status = -1;
	close(ends[1]);
	if (!result)
		result = measure(prober, child, ends[0], &costs);
	close(ends[0]);
	if (child > 0)
		waitpid(child, &status, 0);
	costs.error = -result;
	costs.return_probes_safe = !result && status == 0;
	return costs;
}
