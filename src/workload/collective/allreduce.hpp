#pragma once

#include "workload/session.hpp"

namespace wiregap {

// Out of place, so that every iteration does the same work on the same input.
std::unique_ptr<Session> open_allreduce(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                        const Region& memory);
// The same sums on the same memory, with chunks that are always waiting in as much room as a transport has
// for them.
std::unique_ptr<Session> open_sums(const Plan& plan, const Region& memory);

}  // namespace wiregap
