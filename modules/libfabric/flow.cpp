// Every write is complete only once it is delivered, since a later one says nothing of it where there is no
// order.
#include "backend/loop.hpp"
#include "libfabric/libfabric.hpp"
#include "libfabric/link.hpp"

namespace wiregap::libfabric {
namespace {

class FabricFlow final : public OverLink<Flow> {
public:
    FabricFlow(const Endpoint& endpoint, const FlowSpec& spec)
        : OverLink(endpoint, spec.plan,
                   sends(spec) ? std::vector{spec.source, spec.destination} : std::vector{spec.posted()},
                   sends(spec) ? Region() : spec.served(), both(spec.out, spec.in),
                   spec.out.size() + spec.in.size()),
          spec_(spec),
          verb_(sends(spec)    ? Verb::send
                : spec.reads() ? Verb::read
                               : Verb::write) {}

    void arm(std::span<const std::uint64_t> counts) override {
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.posting()));
        ends_.clear();
        for (const Qp qp : verb_ == Verb::send ? both(spec_.out, spec_.in) : spec_.posting())
            ends_.push_back({qp, Walk(spec_.places), link().completed(ends_.size()), counts[qp.index]});
        refill();
    }

    FlowTimes run(const WaitPolicy& policy) override {
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t qp, unsigned requests) {
        for (; requests != 0; --requests) {
            // A send that waited for its receiver each time would not be what programs do. The run's last one
            // does.
            const bool is_last = link().started(qp) + 1 == ends_[qp].first + ends_[qp].count;
            start(qp, verb_, spec_.posted(),
                  verb_ != Verb::send || is_last ? FI_DELIVERY_COMPLETE : FI_TRANSMIT_COMPLETE);
        }
    }

    bool progress() {
        const bool moved = link().progress();
        if (moved) refill();
        return moved;
    }

    std::uint64_t completed(std::size_t qp) const { return link().completed(qp) - ends_[qp].first; }
    bool served() const {
        for (std::size_t queue = counts_.size(); queue < ends_.size(); ++queue)
            if (completed(queue) != ends_[queue].count) return false;
        return true;
    }
    static void sleep() {}

private:
    struct End {
        Qp qp;
        Walk walk;
        std::uint64_t first, count;  // of this run's calls in its queue
    };

    static bool sends(const FlowSpec& spec) { return spec.plan.workload == Workload::send; }

    void start(std::size_t queue, Verb verb, const Region& memory, std::uint64_t flags) {
        End& end = ends_[queue];
        const std::size_t at = end.qp.index * spec_.qp_bytes() + end.walk.next();
        link().start(queue, {.verb = verb,
                             .qp = end.qp,
                             .data = memory.bytes.subspan(at, spec_.plan.size.count),
                             .offset = at,
                             .flags = flags});
    }

    void refill() {
        for (std::size_t queue = counts_.size(); queue < ends_.size(); ++queue)
            while (link().started(queue) - ends_[queue].first <
                   std::min(ends_[queue].count, completed(queue) + 2UL * spec_.plan.settings.depth))
                start(queue, Verb::receive, spec_.destination, 0);
    }

    FlowSpec spec_;
    Verb verb_;
    std::vector<std::uint64_t> counts_;
    std::vector<End> ends_;  // those that post, and then those that receive
};

}  // namespace

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec) {
    return std::make_unique<FabricFlow>(endpoint, spec);
}

}  // namespace wiregap::libfabric
