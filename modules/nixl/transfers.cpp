#include "nixl/agent.hpp"
#include "nixl/module.hpp"

namespace wiregap::nixl {
namespace {

class NixlTransfers final : public OverAgent<Transfers> {
public:
    NixlTransfers(const Endpoint& endpoint, const TransferSpec& spec)
        : OverAgent(endpoint, spec.plan, {spec.exposed.bytes, spec.local.bytes},
                    spec.posting ? std::vector{*spec.posting} : std::vector<Qp>()),
          spec_(spec) {}

    void post(unsigned /*caller*/, const Operation& operation) override {
        pieces_.clear();
        for (const std::size_t block : spec_.blocks)
            pieces_.push_back(
                {&spec_.local.bytes[operation.offset + block], operation.offset + block, operation.size});
        agent().start(0, operation.reads != 0 ? NIXL_READ : NIXL_WRITE, 0, pieces_, operation.tag,
                      spec_.plan.settings.notify ? std::optional(Notice{arrived, 1}) : std::nullopt);
        ++posted_;
    }

    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        while (const auto tag = agent().next_finished(0)) tags.push_back(*tag);
        return (spec_.serving && agent().listen()) || !tags.empty();
    }

    // The poster says how many notifications it sent, so that the target can wait for them all.
    void settle(const WaitPolicy& policy) override {
        if (!spec_.plan.settings.notify) return;
        if (spec_.posting) {
            agent().notify(0, {claimed, std::exchange(posted_, 0)});
            agent().notify(0, {ended, 1});
        }
        ++runs_;
        Waiter waiter(policy, Completion::poll);
        while (spec_.serving &&
               (agent().heard(ended) != runs_ || agent().heard(arrived) != agent().heard(claimed)))
            waiter.after_turn(agent().listen(), *this);
    }

private:
    enum Count : std::uint32_t { arrived, claimed, ended };

    TransferSpec spec_;
    std::vector<Piece> pieces_;
    std::uint32_t posted_ = 0;
    std::uint64_t runs_ = 0;
};

}  // namespace

std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec) {
    return std::make_unique<NixlTransfers>(endpoint, spec);
}

}  // namespace wiregap::nixl
