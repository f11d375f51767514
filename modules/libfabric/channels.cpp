// Tagged messages. The provider keeps those that arrive early.
#include "backend/gpu/gpu.hpp"
#include "libfabric/libfabric.hpp"
#include "libfabric/link.hpp"

namespace wiregap::libfabric {
namespace {

// Small sends complete at once. Waiting for one in so many keeps a sender from filling its receiver's room
// for early ones.
constexpr std::uint64_t sends_to_a_wait = 64;

class FabricChannels final : public OverLink<Channels> {
public:
    FabricChannels(const Endpoint& endpoint, const ChannelSpec& spec, const Region& staging)
        : OverLink(endpoint, spec.plan, {spec.memory, staging}, {}, both(qps_in(spec.out), qps_in(spec.in)),
                   spec.out.size() + spec.in.size()),
          spec_(spec),
          released_(spec.in.size()),
          arriving_(spec.in.size()) {
        for (std::size_t qp = 0; qp < spec.in.size(); ++qp)
            rooms_.push_back(staging.bytes.data() + spec.staging_of(qp, 1));
    }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> /*landing*/) override {
        if (unfinished(qp) == spec_.plan.settings.depth) return false;
        const bool waits = (link().started(qp) + 1) % sends_to_a_wait == 0;
        link().start(qp, {.verb = Verb::send,
                          .qp = spec_.out[qp],
                          .data = data,
                          .flags = waits ? FI_DELIVERY_COMPLETE : FI_INJECT_COMPLETE});
        return true;
    }

    const std::byte* try_receive(std::size_t qp, std::size_t size, std::optional<std::size_t> landing,
                                 std::byte* spare) override {
        const std::size_t queue = spec_.out.size() + qp;
        if (link().started(queue) == released_[qp]) {
            arriving_[qp] = landing               ? &spec_.memory.bytes[*landing]
                            : link().holds(spare) ? spare
                                                  : rooms_[qp];
            link().start(queue, {.verb = Verb::receive, .qp = spec_.in[qp], .data = {arriving_[qp], size}});
        }
        return link().completed(queue) > released_[qp] ? arriving_[qp] : nullptr;
    }

    void release(std::size_t qp) override { ++released_[qp]; }
    bool progress() override { return link().progress(); }
    std::size_t unfinished(std::size_t qp) override { return link().started(qp) - link().completed(qp); }
    void sleep() override {}

private:
    ChannelSpec spec_;
    std::vector<std::uint64_t> released_;
    std::vector<std::byte*> arriving_,
        rooms_;  // where each QP's next message goes, and where it goes if nowhere else
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<FabricChannels>(endpoint, spec,
                                            memory_beside(spec.memory, spec.staging_of(spec.in.size(), 1)));
}

}  // namespace wiregap::libfabric
