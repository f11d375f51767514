#pragma once

#include "workload/session.hpp"

namespace wiregap {

std::unique_ptr<Session> open_p2p(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                  const Region& memory);
Bytes p2p_memory(const Plan& plan);

}  // namespace wiregap
