/* Frees 19 blocks in 20, so that the survivors pin nearly all of a 200 MB heap. */
#include "program.h"

#define BLOCKS 200000

int main(void)
{
	static char *blocks[BLOCKS];
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = memset(malloc(1000), 1, 1000);
	ready();
	for (int i = 0; i < BLOCKS; i++)
		if (i % 20 != 19)
			free(blocks[i]);
	ready();
}
