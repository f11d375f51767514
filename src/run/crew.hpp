#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "workload/session.hpp"

namespace wiregap {

// The threads of one rank in one repeat.
class Crew {
public:
    Crew() = default;
    Crew(const Crew&) = delete;
    Crew& operator=(const Crew&) = delete;
    ~Crew() { dismissed_ = true; }

    // Starts them all at `start`, and returns when their own work is done. Those that peers need stay on.
    RankTimes run(Session& session, unsigned threads, const GpuContext* gpu, Patience patience,
                  Clock::time_point start);
    // Once every rank's run has returned.
    void dismiss();

private:
    void serve(Connection& connection, Patience patience) const;

    std::atomic<bool> dismissed_{false};
    std::vector<std::future<void>> threads_;
};

}  // namespace wiregap
