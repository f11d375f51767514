#include "ucx/ucx.hpp"
#include "ucx/worker.hpp"

namespace wiregap::ucx {
namespace {

class UcxTransfers final : public OverWorker<Transfers> {
public:
    UcxTransfers(const Endpoint& endpoint, const TransferSpec& spec)
        : OverWorker(endpoint, spec.posting ? spec.local : spec.exposed, spec.exposed.bytes,
                     spec.posting ? std::vector{*spec.posting} : std::vector<Qp>()),
          spec_(spec) {}

    void post(unsigned /*caller*/, const Operation& operation) override {
        for (const std::size_t block : spec_.blocks) {
            const std::size_t at = operation.offset + block;
            if (operation.reads != 0) {
                calls_.add(worker().get(0, &spec_.local.bytes[at], operation.size, at), 0);
            } else {
                worker().put(0, &spec_.local.bytes[at], operation.size, at);
            }
        }
        calls_.add(operation.reads != 0 ? nullptr : worker().flush(0));
        tags_.push_back(operation.tag);
    }

    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        const bool moved = worker().progress();
        calls_.reap();
        for (; reported_ < calls_.completed(); ++reported_, tags_.pop_front()) tags.push_back(tags_.front());
        return moved || !tags.empty();
    }

private:
    TransferSpec spec_;
    InOrder calls_;  // counts operations
    std::deque<std::uint32_t> tags_;
    std::uint64_t reported_ = 0;
};

}  // namespace

std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec) {
    return std::make_unique<UcxTransfers>(endpoint, spec);
}

}  // namespace wiregap::ucx
