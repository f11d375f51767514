#include "libfabric/libfabric.hpp"
#include "libfabric/link.hpp"

namespace wiregap::libfabric {
namespace {

class FabricTransfers final : public OverLink<Transfers> {
public:
    FabricTransfers(const Endpoint& endpoint, const TransferSpec& spec)
        : OverLink(endpoint, spec.plan, {spec.posting ? spec.local : Region()},
                   spec.serving ? spec.exposed : Region(), qps_of(spec), 1),
          spec_(spec) {}

    void post(unsigned /*caller*/, const Operation& operation) override {
        for (const std::size_t block : spec_.blocks) {
            const std::size_t at = operation.offset + block;
            link().start(0, {.verb = operation.reads != 0 ? Verb::read : Verb::write,
                             .qp = spec_.posting.value(),
                             .data = spec_.local.bytes.subspan(at, operation.size),
                             .offset = at,
                             .flags = FI_DELIVERY_COMPLETE});
        }
        tags_.push_back(operation.tag);
    }

    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        const bool moved = link().progress();
        for (; reported_ < link().completed(0) / spec_.blocks.size(); ++reported_, tags_.pop_front())
            tags.push_back(tags_.front());
        return moved || !tags.empty();
    }

private:
    static std::vector<Qp> qps_of(const TransferSpec& spec) {
        std::vector<Qp> qps;
        for (const std::optional<Qp>& qp : {spec.posting, spec.serving})
            if (qp) qps.push_back(*qp);
        return qps;
    }

    TransferSpec spec_;
    std::deque<std::uint32_t> tags_;
    std::uint64_t reported_ = 0;
};

}  // namespace

std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec) {
    return std::make_unique<FabricTransfers>(endpoint, spec);
}

}  // namespace wiregap::libfabric
