// A list is one request with a descriptor for each entry. NIXL has no send, so that is a write with a
// notification, which the receiver waits for.
#include "backend/loop.hpp"
#include "nixl/agent.hpp"
#include "nixl/module.hpp"

namespace wiregap::nixl {
namespace {

class NixlFlow final : public OverAgent<Flow> {
public:
    NixlFlow(const Endpoint& endpoint, const FlowSpec& spec)
        : OverAgent(endpoint, spec.plan, {spec.served().bytes, spec.posted().bytes}, spec.posting()),
          spec_(spec),
          notifies_(spec.plan.settings.notify || spec.plan.workload == Workload::send) {}

    void arm(std::span<const std::uint64_t> counts) override {
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.posting()));
        posters_.assign(counts_.size(), {Walk(spec_.places)});
        for (std::size_t i = 0; notifies_ && i < spec_.serving().size(); ++i) expected_ += counts[i];
    }

    FlowTimes run(const Patience& patience) override {
        return keep_window_full(*this, counts_, spec_.plan, patience);
    }

    void post(std::size_t lane, unsigned requests) {
        pieces_.clear();
        while (pieces_.size() < requests) {
            const std::size_t at = lane * spec_.lane_bytes() + posters_[lane].walk.next();
            pieces_.push_back({&spec_.posted().bytes[at], at, spec_.plan.size.count});
        }
        agent().start(lane, spec_.reads() ? NIXL_READ : NIXL_WRITE, 0, pieces_, requests,
                      notifies_ ? std::optional(Notice{0, requests}) : std::nullopt);
    }

    bool progress() {
        bool moved = !served() && agent().listen();
        for (std::size_t lane = 0; lane < posters_.size(); ++lane)
            for (; const auto requests = agent().next_finished(lane); moved = true)
                posters_[lane].completed += *requests;
        return moved;
    }

    std::uint64_t completed(std::size_t lane) const { return posters_[lane].completed; }
    bool served() const { return agent().heard(0) == expected_; }
    static void sleep() {}

private:
    struct Poster {
        Walk walk;
        std::uint64_t completed = 0;
    };

    FlowSpec spec_;
    bool notifies_;
    std::vector<std::uint64_t> counts_;
    std::vector<Poster> posters_;
    std::vector<Piece> pieces_;
    std::uint64_t expected_ = 0;  // requests, since the connection was made
};

}  // namespace

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec) {
    return std::make_unique<NixlFlow>(endpoint, spec);
}

}  // namespace wiregap::nixl
