#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/contract.hpp"
#include "expect/path.hpp"
#include "model/collectives.hpp"
#include "workload/pattern.hpp"

namespace wiregap {

// Of one thread, or of all the threads of a rank.
struct RankTimes {
    Clock::time_point start{}, end{};
    std::vector<Seconds> operations{};  // in order; the same ones on every rank of a collective
    std::vector<Seconds> entries{};     // collectives: when those began, after `start`
    Seconds lining_up{};                // collectives: the time of the barrier that ended at `start`
    Timings timings{};                  // instead, where every operation is timed
    double thread_load = 0;             // share of the time that the busiest thread was running
    Seconds run_queue_wait{};           // the longest that a thread was ready, and had no core
    std::vector<Seconds> pauses{};      // of the thread that paused longest

    bool posted() const { return !operations.empty() || timings.seconds.count != 0; }
};

// One rank's part in a plan: its buffers and connections, kept from repeat to repeat.
class Session {
public:
    virtual ~Session() = default;
    // Fills the buffers with data that no earlier repeat used. Every rank prepares before any runs.
    virtual void prepare(std::uint64_t operations, std::uint64_t epoch, Processor by) = 0;
    // Called on all the plan's threads at once.
    virtual RankTimes run(unsigned thread, const WaitPolicy& policy) = 0;
    // Says what is wrong with the data received, if anything is.
    virtual std::optional<std::string> check(Processor by) const = 0;
    // One for each thread, unless they share one.
    virtual std::vector<Connection*> connections() const = 0;

    // Running totals.
    virtual Counters counters() const;
    // These two are asked once a run has been checked.
    virtual std::set<DataPath> paths(const WaitPolicy& policy);
    virtual std::string log() { return {}; }
};

template <class T>
std::vector<Connection*> connections_in(const std::vector<std::unique_ptr<T>>& owners) {
    std::vector<Connection*> list;
    list.reserve(owners.size());
    for (const auto& owner : owners) list.push_back(owner.get());
    return list;
}

// `memory` has the bytes of `memory_needed`. Sessions may share it, since each repeat fills what it uses.
std::unique_ptr<Session> open_session(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                      const Region& memory);

Bytes memory_needed(const Plan& plan, unsigned rank);
// Whether the peers map the plan's buffers. A collective's are private, as a program's are.
inline bool needs_shared_memory(const Plan& plan) {
    return transport_of(plan).shares_memory && is_stream(plan.workload);
}
// Whether the two want their buffers in the same kind of memory.
bool can_share_memory(const Plan& a, const Plan& b);
bool takes_part(const Plan& plan, unsigned rank);
// False for a rank that only receives or answers.
bool leads(const Plan& plan, unsigned rank);
// What crosses the ranks' devices in one operation, on each rail.
std::vector<Transfer> traffic_of(const Plan& plan);
// An in-place run overwrites its input, so as in nccl-tests one extra operation is run to check the data.
inline bool needs_own_check(const Plan& plan, std::uint64_t operations) {
    return operations > 1 && overwrites_input(plan);
}

// The queue pairs of `edge`.
std::vector<Qp> qps_of(Edge edge, const Settings& settings);

}  // namespace wiregap
