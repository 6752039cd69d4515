/* The kernel's pressure stall information. */
#pragma once

/* The share of the last ten seconds in which some task waited, from a file in the format of
 * /proc/pressure/memory. NAN if there is none. */
double pressure_percent(const char *folder, const char *file);
