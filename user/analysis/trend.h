/* The history of one figure, at four resolutions from seconds to hours, and whether it rises. */
#pragma once

#include "base/basics.h"

/* Zeroed, it is empty. It takes memory only once the figure has changed. */
struct trend {
	int64_t value, noted_ns;
	struct trend_history *history;
	bool is_known; /* it has been noted twice */
};

struct rise {
	double per_second; /* 0 if it is not rising */
	double seconds;	   /* for how long it has been seen to */
};

void trend_note(struct trend *trend, int64_t now_ns, int64_t value);
void trend_clear(struct trend *trend);

/* A rise that has lasted, is steady, stands out from the noise, and has not stopped. */
struct rise trend_rise(const struct trend *trend);
/* A cheap early sign: it went up in most of the last few seconds. */
bool trend_is_climbing(const struct trend *trend);
/* The change per second over about the last ten; NAN until there are two figures. */
double trend_slope(const struct trend *trend);
/* How much it has gained in about the last `seconds`. */
int64_t trend_gain(const struct trend *trend, double seconds);
