#pragma once

#include "workload/session.hpp"

namespace wiregap {

// `memory` is on the rank's GPU. The other end of the copies is allocated here.
std::unique_ptr<Session> open_copy(const Backend& cuda, const Plan& plan, const Region& memory);

// On the rank's GPU, and as much again at the other end.
inline Bytes copy_memory(const Plan& plan) {
    return Bytes{divide_up(plan.size.count, 4096) * 4096} * (plan.copy->kind == CopyKind::both ? 2 : 1);
}

}  // namespace wiregap
