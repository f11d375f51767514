#pragma once

#include <functional>

#include "backend/gpu/gpu.hpp"
#include "workload/session.hpp"

namespace wiregap {

// Operations that are only queued when their call returns.
struct QueuedWork {
    std::vector<GpuStream*> streams;
    Bytes size;
    bool is_gated;  // the first wait until several are queued, so that the GPU never waits for the CPU
    std::function<void()> queue_one;
    std::function<void()> watch = [] {};
};

// Times the slowest stream by the GPU's clock. Events between operations would slow them, so only their mean
// time is known.
RankTimes time_on_gpu(const QueuedWork& work, std::uint64_t count, const WaitPolicy& policy);

}  // namespace wiregap
