/* ncurses waits for as long as a terminal stalls, and memwatch could then not be told to stop.
 * So it writes to a file in memory, which is passed on as fast as the terminal takes it. That
 * leaves the terminal's modes and size to us. */
#include "output/screen/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define LAST_OUTPUT_NS (2 * SECOND)
#define ESCAPE_DELAY_MS 50
#define MAX_SIDE 1000
#define USE_BATCH "set TERM, for example to xterm, or use --batch"

/* Static, because a signal handler needs it. */
static struct {
	FILE *device, *spool;
	int fd, signal_fd;
	off_t sent_bytes;
	SCREEN *screen;
	locale_t locale;
	sigset_t old_mask, caught;
	struct termios old_modes;
	volatile sig_atomic_t entered;
	char farewell[256]; /* what endwin() writes */
	ssize_t farewell_bytes;
} terminal;

static void empty_spool(void)
{
	terminal.sent_bytes = 0;
	if (ftruncate(fileno(terminal.spool), 0) == 0)
		lseek(fileno(terminal.spool), 0, SEEK_SET);
}

static bool output_waits(void)
{
	return lseek(fileno(terminal.spool), 0, SEEK_CUR) > terminal.sent_bytes;
}

/* True once all is sent. */
static bool send_output(void)
{
	char bytes[4096];
	ssize_t count;
	while ((count = pread(fileno(terminal.spool), bytes, sizeof(bytes), terminal.sent_bytes)) >
	       0) {
		count = write(terminal.fd, bytes, count);
		if (count <= 0)
			return false;
		terminal.sent_bytes += count;
	}
	empty_spool();
	return true;
}

/* False in a background job, which must leave the terminal to the shell. */
static bool in_foreground(void)
{
	pid_t group = tcgetpgrp(terminal.fd);
	return group <= 0 || group == getpgrp();
}

static void fit_size(void)
{
	struct winsize size;
	if (ioctl(terminal.fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resizeterm(MIN(size.ws_row, MAX_SIDE), MIN(size.ws_col, MAX_SIDE));
	clearok(curscr, true);
}

static void set_modes(void)
{
	struct termios modes = terminal.old_modes;
	modes.c_lflag &= ~(ICANON | ECHO | ECHONL);
	modes.c_iflag &= ~(ICRNL | INLCR | IGNCR | IXON);
	modes.c_oflag &= ~ONLCR;
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	tcsetattr(terminal.fd, TCSANOW, &modes);
	fit_size();
}

/* The next refresh takes ncurses out of its endwin() state. */
static void enter(void)
{
	if (terminal.entered || !in_foreground() || tcgetattr(terminal.fd, &terminal.old_modes))
		return;
	terminal.entered = true;
	set_modes();
}

static void restore_modes(void)
{
	if (in_foreground())
		tcsetattr(terminal.fd, TCSANOW, &terminal.old_modes);
	terminal.entered = false;
}

static void leave(void)
{
	if (!terminal.entered)
		return;
	endwin();
	int64_t deadline_ns = clock_monotonic_ns() + LAST_OUTPUT_NS;
	while (!send_output() && errno == EAGAIN && clock_monotonic_ns() < deadline_ns)
		clock_sleep_ns(10 * MILLISECOND);
	empty_spool();
	restore_modes();
}

/* Safe in a signal handler, and on any thread. */
static void leave_at_once(void)
{
	if (!terminal.entered)
		return;
	ssize_t written = write(terminal.fd, terminal.farewell, terminal.farewell_bytes);
	(void)written;
	restore_modes();
}

static void on_fatal_signal(int number)
{
	leave_at_once();
	raise(number);
}

static void suspend(void)
{
	leave();
	sigset_t stop;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	struct sigaction ours;
	sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	sigaction(SIGTSTP, &ours, NULL);
}

/* Blocked signals get the handler too, which they never run: it keeps ncurses's own away. */
static void take_signals(void)
{
	sigset_t polled;
	sigemptyset(&polled);
	sigaddset(&polled, SIGWINCH);
	sigaddset(&polled, SIGTSTP);
	sigaddset(&polled, SIGCONT);
	pthread_sigmask(SIG_BLOCK, &polled, &terminal.old_mask);
	terminal.signal_fd = signalfd(-1, &polled, SFD_NONBLOCK | SFD_CLOEXEC);

	struct sigaction fatal = {.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND}, old;
	for (int number = 1; number < NSIG; number++) {
		bool harmless = number == SIGCHLD || number == SIGURG || number == SIGTTIN ||
				number == SIGTTOU;
		if (!harmless && sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL &&
		    sigaction(number, &fatal, NULL) == 0)
			sigaddset(&terminal.caught, number);
	}
}

static void return_signals(void)
{
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&terminal.caught, number) == 1)
			signal(number, SIG_DFL);
	pthread_sigmask(SIG_SETMASK, &terminal.old_mask, NULL);
	file_close(&terminal.signal_fd);
}

/* For this thread alone: setlocale() would race with the observer's threads. */
static void use_locale(void)
{
	terminal.locale = newlocale(LC_CTYPE_MASK, "", NULL);
	/* Only a locale that is named but not installed fails, as happens over ssh. */
	static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
	EACH (variable, variables, COUNT_OF(variables)) {
		const char *name = getenv(*variable);
		if (terminal.locale || !name || !*name)
			continue;
		if (strcasestr(name, "utf-8") || strcasestr(name, "utf8"))
			terminal.locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
		break;
	}
	if (terminal.locale)
		uselocale(terminal.locale);
}

static int open_files(struct error *error)
{
	/* Opened anew, since O_NONBLOCK on standard output would reach the shell too. */
	terminal.fd = open("/proc/self/fd/1", O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (terminal.fd < 0)
		terminal.fd = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (terminal.fd < 0)
		terminal.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	terminal.device = fdopen(terminal.fd, "r");
	if (terminal.device)
		terminal.spool = fdopen(memfd_create("screen", MFD_CLOEXEC), "w+");
	if (!terminal.spool || terminal.signal_fd < 0)
		return error_set(error, errno, "cannot open the terminal: %m; use --batch");
	return 0;
}

static int start_curses(struct error *error)
{
	const char *type = getenv("TERM");
	if (!type || !*type)
		return error_set(error, EINVAL, "TERM is not set; " USE_BATCH);
	terminal.screen = newterm(type, terminal.spool, terminal.device);
	if (!terminal.screen)
		return error_set(error, EINVAL, "the terminal type '%s' is unknown; " USE_BATCH,
				 type);
	if (!tigetstr("cup"))
		return error_set(error, EINVAL,
				 "a '%s' terminal cannot move its cursor; " USE_BATCH, type);
	noecho();
	meta(stdscr, true);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	return 0;
}

/* A signal handler cannot call endwin(), so its output is recorded beforehand. */
static void rehearse_leaving(void)
{
	fit_size();
	refresh();
	empty_spool();
	endwin();
	ssize_t count =
		pread(fileno(terminal.spool), terminal.farewell, sizeof(terminal.farewell), 0);
	terminal.farewell_bytes = MAX(count, 0);
	empty_spool();
}

int terminal_open(struct error *error)
{
	memset(&terminal, 0, sizeof(terminal));
	take_signals();
	use_locale();
	int result = open_files(error);
	if (!result)
		result = start_curses(error);
	if (result)
		return result;
	rehearse_leaving();
	at_quick_exit(leave_at_once);
	enter();
	return 0;
}

void terminal_close(void)
{
	leave();
	if (terminal.screen)
		delscreen(terminal.screen);
	if (terminal.spool)
		fclose(terminal.spool);
	if (terminal.device)
		fclose(terminal.device);
	if (terminal.locale) {
		uselocale(LC_GLOBAL_LOCALE);
		freelocale(terminal.locale);
	}
	return_signals();
}

void terminal_prepare_poll(struct pollfd *entries)
{
	short events = POLLIN | (output_waits() ? POLLOUT : 0);
	entries[0] = (struct pollfd){.fd = terminal.fd, .events = terminal.entered ? events : 0};
	entries[1] = (struct pollfd){.fd = terminal.signal_fd, .events = POLLIN};
}

bool terminal_serve(const struct pollfd *entries)
{
	if (entries[0].revents & (POLLHUP | POLLERR | POLLNVAL))
		return false;
	struct signalfd_siginfo received;
	while (read(terminal.signal_fd, &received, sizeof(received)) == sizeof(received)) {
		if (received.ssi_signo == SIGTSTP)
			suspend();
		else if (!in_foreground())
			leave();
		else if (terminal.entered) /* resized, or back from a SIGSTOP that we did not see */
			set_modes();
	}
	enter();
	return true;
}

int terminal_key(void)
{
	if (!terminal.entered)
		return ERR;
	/* getch() would otherwise refresh, and make output for a terminal that may be busy. */
	wnoutrefresh(stdscr);
	return getch();
}

void terminal_show(void)
{
	if (terminal.entered && send_output()) {
		refresh();
		send_output();
	}
}
