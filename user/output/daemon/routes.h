/* What each path answers, and who may ask. */
#pragma once

#include <microhttpd.h>

#include "output/daemon/credentials.h"
#include "output/daemon/store.h"

struct request {
	struct MHD_Connection *connection;
	const char *method, *path;
	const struct credentials *credentials;
	struct store *store;
};

bool routes_has_body(struct MHD_Connection *connection);
enum MHD_Result routes_answer(const struct request *request);
