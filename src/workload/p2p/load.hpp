#pragma once

#include "workload/session.hpp"

namespace wiregap {

// A number of whole operations in flight, on one or several threads.
std::unique_ptr<Session> open_load(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                   const Region& memory);
Bytes load_memory(const Plan& plan);

}  // namespace wiregap
