#pragma once

#include <functional>
#include <map>

#include "transport/contract.hpp"

namespace wiregap::ucx {

// UCX's settings that keep it on the endpoint's device, less those that the environment has.
std::map<std::string, std::string> settings_for(const Endpoint& endpoint);

// No call of UCX tells what its lanes are for, and NIXL hides the endpoints. But both log each new endpoint's
// lanes. From this call on the log is read, and goes to stderr instead of stdout.
void listen_to_log();

// The route of the endpoints that `connect` makes on this thread, if it makes any.
std::optional<Route> route_of(const std::function<void()>& connect);

}  // namespace wiregap::ucx
