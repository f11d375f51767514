#pragma once

#include <functional>
#include <map>

#include "backend/contract.hpp"

namespace wiregap::ucx {

// Returns the settings that keep UCX on the endpoint's device, and leave tcp closed unless that is an
// interface. They take in the user's UCX_TLS and UCX_NET_DEVICES, and must override those. The settings of an
// RDMA port go into the environment, the only way to them that all versions share.
std::map<std::string, std::string> steer(const Endpoint& endpoint, const Plan& plan);

// No call of UCX tells what its lanes are for, and NIXL hides the endpoints. But both log each new endpoint's
// lanes. From this call on the log is read, and goes to stderr instead of stdout.
void listen_to_log();

// The route of the endpoints that `connect` makes on this thread, if it makes any.
std::optional<Route> route_of(const std::function<void()>& connect);

}  // namespace wiregap::ucx
