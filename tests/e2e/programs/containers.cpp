/* A C++ server whose sessions and history are, or are not, bounded. */
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "growth.h"

namespace app
{
struct Session {
	virtual ~Session() = default;
	char state[232] = {};
};

using Sessions = std::map<size_t, std::unique_ptr<Session>>;
constexpr size_t TREE_NODE_BYTES = 32 + sizeof(Sessions::value_type);

FRAME void serve_request()
{
	std::vector<std::string> headers;
	for (int i = 0; i < 8; i++)
		headers.emplace_back(mixed_size(), 'h');
	sink = std::make_unique<Session>().get();
}

FRAME void guilty_open_session(Sessions &sessions)
{
	sessions.emplace(sessions.size(), std::make_unique<Session>());
	count_leak(sizeof(Session) + TREE_NODE_BYTES);
}

FRAME void guilty_remember(std::deque<std::string> &history)
{
	history.emplace_back(mixed_size(), 'q');
	count_leak(history.back().capacity() + 1 + sizeof(std::string));
}

FRAME void renew_session(Sessions &sessions)
{
	size_t id = random_below(20000);
	sessions.erase(id);
	sessions.emplace(id, std::make_unique<Session>());
}

template <typename Container> void serve(int requests_per_step, void (*step)(Container &))
{
	Container container;
	for (begin();; step(container))
		for (int i = 0; i < requests_per_step; i++)
			serve_request();
}
} // namespace app

int main(int argc, char **argv)
{
	static const mode modes[] = {
		{"sessions", [](char **) { app::serve(50, app::guilty_open_session); }},
		{"history", [](char **) { app::serve(50, app::guilty_remember); }},
		{"bounded", [](char **) { app::serve(5, app::renew_session); }},
		{},
	};
	return run_mode(modes, argc, argv);
}
