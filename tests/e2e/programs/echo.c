/* echo COUNT: writes to a socket and reads it back, that many times for each line. */
#include <sys/socket.h>

#include "program.h"

int main(int argc, char **argv)
{
	int ends[2];
	char text[64] = "";
	if (argc < 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return 1;
	for (;;) {
		ready();
		for (long left = atol(argv[1]); left > 0; left--)
			if (write(ends[0], text, sizeof(text)) != read(ends[1], text, sizeof(text)))
				return 1;
	}
}
