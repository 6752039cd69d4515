#include "unit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/config.h"

#define BYTES(text) text, sizeof(text) - 1

static char seen[8192];

static int note(void *context, const char *key, const char *value, struct error *error)
{
	(void)context;
	if (strcmp(key, "bad") == 0)
		return error_set(error, EINVAL, "no such key");
	size_t used = strlen(seen);
	snprintf(seen + used, sizeof(seen) - used, "%s<%s>", key, value);
	return 0;
}

/* The settings that were read, or the error without the file's name. */
static const char *outcome(const char *bytes, size_t length)
{
	static struct error error;
	char path[64];
	int fd = memfd_create("config", 0);
	assert_int_equal(fchmod(fd, S_IRUSR), 0);
	assert_int_equal(write(fd, bytes, length), length);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	seen[0] = '\0';
	int result = config_read(path, note, NULL, &error);
	close(fd);
	if (!result)
		return seen;
	assert_memory_equal(error.text, path, strlen(path));
	return error.text + strlen(path);
}

static const struct example {
	const char *bytes;
	size_t length;
	const char *outcome;
} examples[] = {
	{BYTES(""), ""},
	{BYTES("a = 1\nb:2"), "a<1>b<2>"},
	{BYTES("\xef\xbb\xbf[serve]\r\na = 1\r\n\r\nb = 2\r\n"), "a<1>b<2>"},
	{BYTES("a = 1\rb = 2\r"), "a<1>b<2>"},
	{BYTES("\xff\xfez\0=\0\xe9\0\r\0\n\0"), "z<\u00e9>"},
	{BYTES("\xfe\xff\0z\0=\0y\0\n"), "z<y>"},
	{BYTES("z\0=\0y\0"), "z<y>"},
	{BYTES("a = 1\n    b = 2\n\tc\t=\t3\t\n"), "a<1>b<2>c<3>"},
	{BYTES("# caf\xe9\n  ; x = 1\na = 1 # one\nb = 2 ; two\nc = x#y;z\nd = # none"),
	 "a<1>b<2>c<x#y;z>d<>"},
	{BYTES("a = \" x ; y \" # z\nb = 'it\"s'\nc = \u201cx\u201d"), "a< x ; y >b<it\"s>c<x>"},
	{BYTES("a\u00a0=\u00a0x y\u00a0"), "a<x y>"},
	{BYTES("Max_Groups=1\n--listen = [::1]:80"), "max-groups<1>listen<[::1]:80>"},
	{BYTES("a = 1\na = 1"), "a<1>"},
	{BYTES("a = 1\n\nA = 2"), ":3: a has another value on line 1; keep one of them"},
	{BYTES("a = \"x"), ":1: the quotes must enclose the whole value of a"},
	{BYTES("a = 'x' y"), ":1: the quotes must enclose the whole value of a"},
	{BYTES("a = 1\r\nbad = 2\r\nworse"), ":2: no such key"},
	{BYTES("\nworse\nbad = 2"), ":2: expected `key = value`, a [section] or a # comment"},
	{BYTES("\177ELF\2\1\1\0\0"), " is not a text file; save it as UTF-8"},
};

static void reads_files_as_people_save_them(void **state)
{
	(void)state;
	EACH (example, examples, COUNT_OF(examples))
		assert_string_equal(outcome(example->bytes, example->length), example->outcome);
}

static void keeps_long_lines_whole(void **state)
{
	(void)state;
	char text[8192], expected[8192];
	int length = snprintf(text, sizeof(text), "# %03000d\na = %03000d\nb = 2\n", 0, 1);
	snprintf(expected, sizeof(expected), "a<%03000d>b<2>", 1);
	assert_string_equal(outcome(text, (size_t)length), expected);
}

static void refuses_what_is_no_config_file(void **state)
{
	(void)state;
	struct error error;
	assert_int_equal(config_read("/dev/zero", note, NULL, &error), -EFBIG);
	assert_int_equal(config_read("/", note, NULL, &error), -EISDIR);
	assert_int_equal(config_read("/no/such/file", note, NULL, &error), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_files_as_people_save_them),
		cmocka_unit_test(keeps_long_lines_whole),
		cmocka_unit_test(refuses_what_is_no_config_file),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
