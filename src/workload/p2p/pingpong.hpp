#pragma once

#include "workload/session.hpp"

namespace wiregap {

// One message there and one back, again and again. Every round trip is timed, and half of it reported.
std::unique_ptr<Session> open_pingpong(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                       const Region& memory);

}  // namespace wiregap
