/* A heap that rises to a known peak and falls again: phases KEPT_BLOCKS [PAUSE_MS] */
#include "program.h"

#define TABLES 300
#define BUFFERS 40

static void *tables[TABLES], *buffers[BUFFERS];

FRAME static void load_tables(void)
{
	for (int i = 0; i < TABLES; i++)
		tables[i] = calloc(100, 100 + i);
}

FRAME static void grow_buffers(void)
{
	for (size_t size = 1000; size <= 64000; size *= 2)
		for (int i = 0; i < BUFFERS; i++) {
			void *larger = realloc(buffers[i], size);
			if (!larger)
				abort();
			buffers[i] = larger;
		}
}

FRAME static void keep_records(long count)
{
	while (count--)
		sink = malloc(1000);
}

FRAME static void write_summary(void)
{
	sink = malloc(200000);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	load_tables();
	keep_records(strtol(argv[1], NULL, 10));
	grow_buffers();
	usleep(argc > 2 ? 1000 * strtol(argv[2], NULL, 10) : 0);
	for (int i = 0; i < TABLES; i++)
		free(tables[i]);
	for (int i = 0; i < BUFFERS; i++)
		free(buffers[i]);
	write_summary();
	return 0;
}
