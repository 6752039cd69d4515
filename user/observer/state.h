/* What the observer's three threads share. One drains the ring, one takes the census, and one
 * makes a round each interval. All hold `lock` to touch the ledger, but not while they wait on a
 * target or on debug info. Only a round frees images, callsites and modules. */
#pragma once

#include <pthread.h>
#include <regex.h>

#include "ledger/ledger.h"
#include "observer/observer.h"

#define QUEUED_SNAPSHOTS 2

struct choice {
	regex_t name, exclude;
	bool has_name, has_exclude;
	char *cgroup;
};

struct own_cost {
	int64_t measured_ns, memory_measured_ns;
	struct {
		pid_t pid;
		int64_t cpu_ns;
	} processes[4];
	struct observer_info last;
};

struct observer {
	pthread_mutex_t lock, round_lock;
	pthread_cond_t round_due, survey_due;
	pthread_t threads[3];
	size_t thread_count;
	bool stopping, round_wanted, has_newcomers, had_detail, finished;
	int64_t round_ns;
	int drain_wake_fd, ready_fd;

	struct observer_settings settings; /* its pointers are null */
	struct choice choice;
	char *command, *host, *boot_id;
	int64_t boot_unix_ms;
	pid_t self, focus;
	/* The host has one budget, which goes to processes that grow. */
	bool shared_budget;
	size_t attended;

	struct ledger ledger;
	struct ring_buffer *ring;
	size_t ring_bytes, drain_allowance;
	struct guard guard;
	struct namer namer;
	struct own_cost own_cost;

	struct snapshot *queue[QUEUED_SNAPSHOTS];
	size_t queued;
};
