/* A C++ service that never forgets a session. */
#include <string>
#include <vector>

#include "program.h"

namespace app
{
struct Registry {
	std::vector<std::string *> sessions;

	FRAME void open_session()
	{
		sessions.push_back(new std::string(20000, 'x'));
	}
};
} // namespace app

int main()
{
	app::Registry registry;
	for (ready(), say("{}");; usleep(20000))
		registry.open_session();
}
