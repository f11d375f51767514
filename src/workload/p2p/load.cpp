#include "backend/gpu/paths.hpp"
#include "workload/p2p/slots.hpp"
#include "workload/p2p/tracker.hpp"
#include "workload/workloads.hpp"

namespace wiregap {
namespace {

class LoadTest final : public Session {
public:
    // Connections are made here, once, before any thread starts.
    LoadTest(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory)
        : rank_(endpoint.rank), places_(places_of_a_load(plan)), spec_{plan, places_.blocks} {
        const Halves halves(plan, places_.bytes());
        for (const Edge pair : plan.pairs) {
            if (plan.poster(pair) == rank_) {
                spec_.posting = {pair};
                spec_.local = memory.part(0, halves.size);
            } else if (pair.from == rank_ || pair.to == rank_) {
                spec_.serving = {pair};
                spec_.exposed = memory.part(halves.second, halves.size);
            }
        }
        spec_.callers = plan.load->shared_qp ? plan.settings.threads : 1;
        while (transfers_.size() < plan.settings.threads / spec_.callers)
            transfers_.push_back(connect_transfers(backend, endpoint.for_index(transfers_.size()), spec_));
    }

    void prepare(std::uint64_t operations, std::uint64_t epoch, Processor by) override {
        epoch_ = epoch;
        used_.assign(std::min(operations, places_.slots), 0);
        // Every operation on a slot moves the start of the same data, so the longest tells what must be
        // there.
        for (std::uint64_t id = 0; id < (spec_.plan.load->vary == 0 ? used_.size() : operations); ++id) {
            std::size_t& longest = used_[id % places_.slots];
            longest = std::max(longest, size_of_operation(spec_.plan, id).count);
            by.heartbeat.beat();
        }
        each_slot([&](const Blocks& blocks, unsigned sender) {
            if (sender == rank_) blocks.fill(by);
        });
        if (spec_.posting) tracker_.emplace(spec_.plan, places_, operations);
    }

    RankTimes run(unsigned thread, const WaitPolicy& policy) override {
        return tracker_ ? tracker_->drive(thread, *transfers_[thread / spec_.callers], policy) : RankTimes{};
    }

    std::optional<std::string> check(Processor by) const override {
        std::optional<std::string> wrong;
        each_slot([&](const Blocks& blocks, unsigned sender) {
            if (sender != rank_ && !wrong) wrong = blocks.check(sender, blocks.size, by);
        });
        return wrong;
    }

    std::vector<Connection*> connections() const override { return connections_in(transfers_); }

private:
    void each_slot(auto visit) const {
        for (const auto& [qp, region] :
             {std::tie(spec_.posting, spec_.local), std::tie(spec_.serving, spec_.exposed)}) {
            for (std::size_t slot = 0; qp && slot < used_.size(); ++slot) {
                const bool goes_back = spec_.plan.load->alternate && slot % 2 == 1;
                const unsigned sender = goes_back ? qp->edge.to : qp->edge.from;
                visit(Blocks{region.bytes.subspan(slot * places_.slot_bytes), places_.blocks, used_[slot],
                             seed_of(epoch_, sender) + slot},
                      sender);
            }
        }
    }

    unsigned rank_;
    Places places_;
    TransferSpec spec_;
    std::vector<std::unique_ptr<Transfers>> transfers_;
    std::vector<std::size_t> used_;  // by slot: the bytes of each block that the run moves
    std::optional<OperationTracker> tracker_;
    std::uint64_t epoch_ = 0;
};

}  // namespace

std::unique_ptr<Session> open_load(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                   const Region& memory) {
    return std::make_unique<LoadTest>(backend, endpoint, plan, memory);
}

Bytes load_memory(const Plan& plan) { return Halves(plan, places_of_a_load(plan).bytes()).total(); }

}  // namespace wiregap
