#pragma once

#include "backend/transports.hpp"
#include "model/request.hpp"
#include "scan/ranks.hpp"
#include "sim/sysfs.hpp"
#include "sim/traffic.hpp"

namespace wiregap::sim {

// All the ranks of a job. They answer rank 0's orders at once, and the time passes on a clock of their own.
class Ranks {
public:
    Ranks(World& world, const Request& request);

    unsigned count() const {
        return static_cast<unsigned>(world_.nodes.size()) * world_.design.ranks_a_node();
    }
    Clock::time_point now() const {
        return Clock::time_point(std::chrono::duration_cast<Clock::duration>(clock_));
    }
    Seconds starting() const { return starting_; }  // that NCCL has taken
    std::vector<Answer> ask(Orders orders);
    Host host(unsigned node, const std::string& transport) const;

private:
    using Answers = std::map<unsigned, Answer>;  // by rank

    Answer survey(unsigned rank, const Order& order) const;
    void open(Orders& orders);
    void connect(std::vector<Run>& runs, const Order& order, Answers& answers);
    void run(const Run& run, Answers& answers);
    void check(Run& run, Answers& answers) const;
    std::optional<std::string> failure_of(const Run& run, unsigned plan_rank) const;
    Counters counters_of(const Run& run, unsigned plan_rank) const;
    const Probed& probed(unsigned node) const { return probed_[kinds_[node]]; }

    World& world_;
    const Request& request_;
    Graph graph_{world_};
    std::vector<Probed> probed_;      // of each kind of node
    std::vector<std::size_t> kinds_;  // by node
    std::map<std::size_t, std::vector<Run>> sessions_;
    std::map<unsigned, std::uint64_t> operations_;  // by rank, of the repeat under way
    Seconds clock_{1000};
    Seconds starting_{};
};

}  // namespace wiregap::sim
