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

    FlowTimes run(const WaitPolicy& policy) override {
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t qp, unsigned requests) {
        pieces_.clear();
        while (pieces_.size() < requests) {
            const std::size_t at = qp * spec_.qp_bytes() + posters_[qp].walk.next();
            pieces_.push_back({&spec_.posted().bytes[at], at, spec_.plan.size.count});
        }
        agent().start(qp, spec_.reads() ? NIXL_READ : NIXL_WRITE, 0, pieces_, requests,
                      notifies_ ? std::optional(Notice{0, requests}) : std::nullopt);
    }

    bool progress() {
        bool moved = !served() && agent().listen();
        for (std::size_t qp = 0; qp < posters_.size(); ++qp)
            for (; const auto requests = agent().next_finished(qp); moved = true)
                posters_[qp].completed += *requests;
        return moved;
    }

    std::uint64_t completed(std::size_t qp) const { return posters_[qp].completed; }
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
