/* How processes are summed, on the screen and in metrics. */
#pragma once

enum grouping {
	GROUP_DEFAULT, /* the screen: not at all; metrics: by name and cgroup */
	GROUP_NAME,
	GROUP_TREE,
	GROUP_CGROUP,
};
