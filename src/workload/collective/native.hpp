#pragma once

#include "backend/contract.hpp"

namespace wiregap {

// Runs the plan's schedule over the back end's channels, and inside a node over shared memory.
std::unique_ptr<Collective> open_native(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                        const Region& memory);

}  // namespace wiregap
