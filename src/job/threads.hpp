#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "workload/session.hpp"

namespace wiregap {

// The threads of one rank in one repeat.
class RankThreads {
public:
    RankThreads() = default;
    RankThreads(const RankThreads&) = delete;
    RankThreads& operator=(const RankThreads&) = delete;
    ~RankThreads() { dismissed_ = true; }

    // Starts them all at `start`, and returns when their own work is done. Those that peers need stay on.
    RankTimes run(Session& session, unsigned threads, const GpuContext* gpu, WaitPolicy policy,
                  Clock::time_point start);
    // Once every rank's run has returned.
    void dismiss();

private:
    void serve(Connection& connection, WaitPolicy policy) const;

    std::atomic<bool> dismissed_{false};
    std::vector<std::future<void>> threads_;
};

}  // namespace wiregap
