/* The thread that takes each process's census, at a pace that keeps it cheap. */
#pragma once

void *surveyor_run(void *observer);
