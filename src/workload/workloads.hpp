#pragma once

// Opens a session of each kind of workload, and says how much memory it needs.

#include "backend/contract.hpp"
#include "workload/session.hpp"

namespace wiregap {

// Equal requests that keep a window full.
std::unique_ptr<Session> open_stream(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                     const Region& memory);
Bytes stream_memory(const Plan& plan);

// A number of whole operations in flight, on one or several threads.
std::unique_ptr<Session> open_load(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                   const Region& memory);
Bytes load_memory(const Plan& plan);

// One message there and one back, again and again. Every round trip is timed, and half of it reported.
std::unique_ptr<Session> open_pingpong(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                       const Region& memory);

RankTimes time_collective(Collective& collective, const Plan& plan, std::uint64_t iterations,
                          const WaitPolicy& policy);

// wiregap's own or a library's, on the same buffers and under the same clock.
std::unique_ptr<Session> open_collective(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                         const Region& memory);
// Only the arithmetic of a reduction: the chunks are always ready, in a buffer as large as a transport's.
std::unique_ptr<Session> open_sums(const Plan& plan, const Region& memory);

// Runs the plan's schedule over the back end's channels, and inside a node over shared memory.
std::unique_ptr<Collective> open_native(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                        const Region& memory);

// One phase of moe, on test tokens. Combine's input is dispatch's output, as if the experts changed nothing.
std::unique_ptr<Session> open_moe(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                  const Region& memory);

// `memory` is on the rank's GPU. The other end of the copies is allocated here.
std::unique_ptr<Session> open_copy(const Backend& cuda, const Plan& plan, const Region& memory);

// The memory on the rank's GPU. The other end needs as much again.
inline Bytes copy_memory(const Plan& plan) {
    return Bytes{divide_up(plan.size.count, 4096) * 4096} * (plan.copy->kind == CopyKind::both ? 2 : 1);
}

}  // namespace wiregap
