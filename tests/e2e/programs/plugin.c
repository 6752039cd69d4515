/* A library that allocates as soon as it is called. Builds differ in WORKER and SIZE alone. */
#include "program.h"

#ifndef WORKER
#define WORKER plugin_worker
#define SIZE 100
#endif

FRAME static void WORKER(void)
{
	sink = malloc(SIZE);
}

void plugin_entry(void)
{
	WORKER();
	sink = NULL;
}
