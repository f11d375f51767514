#pragma once

#include "workload/session.hpp"

namespace wiregap {

// Equal requests that keep a window full.
std::unique_ptr<Session> open_stream(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                     const Region& memory);
Bytes stream_memory(const Plan& plan);

}  // namespace wiregap
