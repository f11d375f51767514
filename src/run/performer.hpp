#pragma once

#include <functional>
#include <map>
#include <memory>

#include "probe/probe.hpp"
#include "run/orders.hpp"
#include "workload/session.hpp"

namespace wiregap {

// What a rank has of its own.
struct RankSetup {
    unsigned rank = 0;
    std::vector<std::string> devices{};
    LocalHints hints;
    Seconds timeout;
    std::function<const Backend&(const std::string& transport)> load;
};

// Carries out rank 0's orders on one rank.
class Performer {
public:
    Performer(RankSetup setup, Pulse& pulse) : setup_(std::move(setup)), pulse_(pulse) {}

    // Errors name this rank. After one, connections stay open, so that the peers do not fail first.
    Answer obey(const Order& order);

private:
    struct Part {
        Plan plan;
        Endpoint endpoint;
        std::shared_ptr<Buffer> memory;
        std::unique_ptr<Session> session;
        Counters port_before{}, own_before{};
        std::vector<Probe::CoreTicks> ticks_before{};
    };

    Answer perform(const Order& order);
    Answer survey(const std::string& transport);
    Answer open(std::size_t id, const Plan& plan);
    Answer run(Part& part, const Patience& patience) const;
    Answer check(Part& part, const Patience& patience) const;
    std::shared_ptr<Buffer> memory_for(const Plan& plan);
    std::string activity(const Order& order) const;

    RankSetup setup_;
    Pulse& pulse_;
    Probe probe_;
    const Backend* backend_ = nullptr;
    Host host_;
    std::map<std::size_t, Part> parts_;
};

}  // namespace wiregap
