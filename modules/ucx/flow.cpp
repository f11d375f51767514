// A list of puts ends with a flush. A run of sends ends with one that must be matched, and so does each half
// window. So the run is complete when the target has it all, as on every other transport.
#include "backend/loop.hpp"
#include "ucx/ucx.hpp"
#include "ucx/worker.hpp"

namespace wiregap::ucx {
namespace {

template <Workload workload>
class UcxFlow final : public OverWorker<Flow> {
public:
    UcxFlow(const Endpoint& endpoint, const FlowSpec& spec)
        : OverWorker(endpoint, spec.out.empty() ? spec.destination : spec.source, spec.served().bytes,
                     spec.posting()),
          spec_(spec),
          size_(spec.plan.size.count) {}

    void arm(std::span<const std::uint64_t> counts) override {
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.posting()));
        posters_.clear();
        receivers_.clear();
        for (std::size_t i = 0; i < spec_.posting().size(); ++i)
            posters_.push_back({i * spec_.qp_bytes(), Walk(spec_.places), counts[i]});
        for (std::size_t i = 0; workload == Workload::send && i < spec_.in.size(); ++i)
            receivers_.push_back({i * spec_.qp_bytes(), Walk(spec_.places), counts[i]});
    }

    FlowTimes run(const WaitPolicy& policy) override {
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t qp, unsigned requests) {
        End& end = posters_[qp];
        std::byte* memory = spec_.posted().bytes.data();
        for (unsigned left = requests; left != 0; --left) {
            const std::size_t at = end.start + end.walk.next();
            if constexpr (workload == Workload::write) worker().put(qp, memory + at, size_, at);
            if constexpr (workload == Workload::read) end.calls.add(worker().get(qp, memory + at, size_, at));
            if constexpr (workload == Workload::send) {
                // Sends that only waited for their memory would pile up at the receiver.
                const bool is_matched =
                    ++end.posted == end.total ||
                    (left == 1 && end.posted - end.matched >= spec_.plan.settings.depth / 2);
                if (is_matched) end.matched = end.posted;
                end.calls.add(worker().send(qp, memory + at, size_, is_matched));
            }
        }
        if constexpr (workload == Workload::write) end.calls.add(worker().flush(qp), requests);
    }

    bool progress() {
        bool moved = false;
        for (std::size_t i = 0; i < receivers_.size(); ++i) {
            End& end = receivers_[i];
            moved = end.calls.reap() || moved;
            for (; end.posted < std::min(end.total, end.calls.completed() + spec_.plan.settings.depth);
                 ++end.posted, moved = true)
                end.calls.add(worker().receive(spec_.in[i],
                                               &spec_.destination.bytes[end.start + end.walk.next()], size_));
        }
        moved = worker().progress() || moved;
        for (End& end : posters_) moved = end.calls.reap() || moved;
        return moved;
    }

    std::uint64_t completed(std::size_t qp) const { return posters_[qp].calls.completed(); }
    bool served() const {
        return std::ranges::all_of(receivers_,
                                   [](const End& end) { return end.calls.completed() == end.total; });
    }
    static void sleep() {}

private:
    struct End {
        std::size_t start;
        Walk walk;
        std::uint64_t total;
        std::uint64_t posted = 0;   // sends or receives
        std::uint64_t matched = 0;  // sends, up to the last that waits for its receive
        InOrder calls{};
    };

    FlowSpec spec_;
    std::size_t size_;
    std::vector<std::uint64_t> counts_;
    std::vector<End> posters_, receivers_;
};

}  // namespace

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec) {
    if (spec.plan.workload == Workload::write)
        return std::make_unique<UcxFlow<Workload::write>>(endpoint, spec);
    if (spec.reads()) return std::make_unique<UcxFlow<Workload::read>>(endpoint, spec);
    return std::make_unique<UcxFlow<Workload::send>>(endpoint, spec);
}

}  // namespace wiregap::ucx
