#include "transport/shm/ring.hpp"
#include "transport/shm/shm.hpp"

namespace wiregap::shm {
namespace {

class ShmChannels final : public OverRings<Channels> {
public:
    ShmChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : OverRings(endpoint.rank, shaped(spec.out, spec.plan), shaped(spec.in, spec.plan)),
          memory_(spec.memory.bytes) {}

    bool try_send(std::size_t lane, std::span<const std::byte> data,
                  std::optional<std::size_t> /*landing*/) override {
        return out(lane).try_push(data);
    }

    const std::byte* try_receive(std::size_t lane, std::size_t size,
                                 std::optional<std::size_t> landing) override {
        const std::byte* data = in(lane).front();
        if (data == nullptr || !landing) return data;
        return static_cast<std::byte*>(std::memcpy(&memory_[*landing], data, size));
    }

    void release(std::size_t lane) override { in(lane).pop(); }
    bool progress() override { return false; }
    std::size_t unfinished(std::size_t /*lane*/) const override { return 0; }
    void sleep() override {}

private:
    static Shaped shaped(const std::vector<Channel>& channels, const Plan& plan) {
        Shaped list;
        for (const Channel& channel : channels)
            list.push_back({channel, {plan.settings.depth, channel.largest}});
        return list;
    }

    std::span<std::byte> memory_;
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<ShmChannels>(endpoint, spec);
}

}  // namespace wiregap::shm
