/* What each path answers, and who may ask. */
#pragma once

#include <microhttpd.h>

#include "output/daemon/board.h"
#include "output/daemon/credentials.h"

struct request {
	struct MHD_Connection *connection;
	const char *method, *path;
	const struct credentials *credentials;
	struct board *board;
};

bool routes_has_body(struct MHD_Connection *connection);
enum MHD_Result routes_answer(const struct request *request);
