#pragma once

#include "backend/contract.hpp"

namespace wiregap::nccl {

using Variables = std::map<std::string, std::string>;

// Those that hold NCCL to the plan's transport and this rank's device. None, unless the plan steers.
Variables steering_for(const Endpoint& endpoint, const Plan& plan);
// Call it before NCCL starts. The user's own values stand, except for the lists of devices, and the route
// says whether they lead another way.
std::optional<Route> steer(const Variables& wanted);

}  // namespace wiregap::nccl
