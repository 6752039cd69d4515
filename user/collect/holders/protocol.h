/* What memwatch and the marker say to each other. memwatch sends a job; the descriptors of the
 * target's mem and pagemap; and the three lists of a program_layout. The marker then makes calls,
 * and waits for the answer to each. */
#pragma once

#include "collect/holders/marker/search.h"

/* memwatch becomes the marker when it is run under this name. */
#define MARKER_NAME "mw-marker"
/* It asks to go on after so much CPU time. */
#define MARKER_SLICE_NS (10 * MILLISECOND)

struct marker_job {
	struct heap_root roots[HEAPS_MAX];
	size_t root_count;
	int64_t local_offset, local_bytes;
	int64_t data_bytes; /* that it may allocate */
	struct search_settings settings;
};

enum marker_call {
	MARKER_YIELD,  /* it has worked for a slice; the answer comes when it may go on */
	MARKER_REST,   /* the same, between passes */
	MARKER_LOOK,   /* answered with a descriptor of the maps, the threads, and the deposits */
	MARKER_REPORT, /* a search_report follows, and it ends */
	MARKER_OUT_OF_MEMORY, /* it ends */
};

/* A list may be longer than one message. */
int protocol_send_list(int channel, const void *items, size_t count, size_t size);
/* Only for the marker, which trusts what it is sent. Free the list. Null on failure. */
void *protocol_receive_list(int channel, size_t *count, size_t size);

/* The marker's own side. Returns its exit status. */
int marker_main(void);
