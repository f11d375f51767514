#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ceiling/path.hpp"
#include "transport/contract.hpp"

namespace wiregap {

struct RankTimes {
    Clock::time_point start{}, end{};
    std::vector<Seconds> operations{};
    double thread_load = 0;  // share of the time that the busiest thread was running
};

// One rank's part in a plan: its buffers and connections, kept from repeat to repeat.
class Session {
public:
    virtual ~Session() = default;

    // Fills the buffers with data that no earlier repeat used. Every rank prepares before any runs.
    virtual void prepare(std::uint64_t operations, std::uint64_t epoch, Pulse& pulse) = 0;
    virtual RankTimes run(const Patience& patience) = 0;
    // Says what is wrong with the data received, if anything is.
    virtual std::optional<std::string> check(Pulse& pulse) const = 0;
    // One for each thread.
    virtual std::vector<Connection*> connections() const = 0;
};

// `memory` has `memory_needed(plan)` bytes. Sessions may share it, since each repeat fills what it uses.
std::unique_ptr<Session> open_session(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                      const Region& memory);

Bytes memory_needed(const Plan& plan);
bool takes_part(const Plan& plan, unsigned rank);
std::vector<Transfer> traffic_of(const Plan& plan);

// The lanes of `edge`, one for each queue pair.
std::vector<Lane> lanes_of(Edge edge, const Settings& settings);

}  // namespace wiregap
