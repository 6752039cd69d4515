/* The Prometheus text format. Names are given without their prefix, memwatch_. */
#pragma once

#include <stdio.h>

/* The metrics whose names end in _total are counters. */
void exposition_write_header(FILE *out, const char *name, const char *help);
/* Either list of labels may be empty. A value that is not known has no series. */
void exposition_write_sample(FILE *out, const char *name, const char *labels,
			     const char *more_labels, double value);
/* A sample with one more label, whose value needs no escaping. */
void exposition_write_labelled(FILE *out, const char *name, const char *labels, const char *key,
			       const char *key_value, double value);
