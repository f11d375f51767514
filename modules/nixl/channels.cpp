// A message is a write with a notification, into the receiver's next staging slot or straight to its landing
// place. Credits come back as notifications.

#include "nixl/agent.hpp"
#include "nixl/module.hpp"

namespace wiregap::nixl {
namespace {

// A base, so that it is made before the agent registers it, and freed after.
struct Staging {
    Buffer staging;
};

std::vector<Lane> both(std::vector<Lane> out, const std::vector<Lane>& in) {
    out.insert(out.end(), in.begin(), in.end());
    return out;
}

class NixlChannels final : Staging, public OverAgent<Channels> {
public:
    NixlChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : Staging{Buffer::make_private(spec.in.size() * 2 * spec.plan.settings.depth *
                                       spec.plan.chunk.count)},
          OverAgent(endpoint, spec.plan, {spec.memory.bytes, staging.region().bytes},
                    both(spec.out, spec.in)),
          spec_(spec),
          slots_(2UL * spec.plan.settings.depth),
          sent_(spec.out.size()),
          released_(spec.in.size()) {}

    bool try_send(std::size_t lane, std::span<const std::byte> data,
                  std::optional<std::size_t> landing) override {
        const Lane way = spec_.out[lane];
        if (sent_[lane] - agent().heard(credits(way)) == slots_) return false;
        const Piece piece{data.data(), landing.value_or(slot(way, sent_[lane])), data.size()};
        agent().start(lane, NIXL_WRITE, landing ? 0 : 1, {&piece, 1}, 0, Notice{arrivals(way), 1});
        ++sent_[lane];
        return true;
    }

    const std::byte* try_receive(std::size_t lane, std::size_t /*size*/,
                                 std::optional<std::size_t> landing) override {
        if (agent().heard(arrivals(spec_.in[lane])) == released_[lane]) return nullptr;
        return landing ? &spec_.memory.bytes[*landing]
                       : staging.data() + slot(spec_.in[lane], released_[lane]);
    }

    void release(std::size_t lane) override {
        const unsigned depth = spec_.plan.settings.depth;
        if (++released_[lane] % depth == 0)
            agent().notify(sent_.size() + lane, {credits(spec_.in[lane]), depth});
    }

    bool progress() override {
        bool moved = agent().listen();
        for (std::size_t lane = 0; lane < sent_.size(); ++lane)
            while (agent().next_finished(lane)) moved = true;
        return moved;
    }

    bool drained() const override {
        for (std::size_t lane = 0; lane < sent_.size(); ++lane)
            if (agent().unfinished(lane) != 0) return false;
        return true;
    }

    void sleep() override {}

private:
    static std::uint32_t arrivals(Lane lane) { return 2 * lane.index; }
    static std::uint32_t credits(Lane lane) { return 2 * lane.index + 1; }
    std::size_t slot(Lane lane, std::uint64_t message) const {
        return (lane.index * slots_ + message % slots_) * spec_.plan.chunk.count;
    }

    ChannelSpec spec_;
    std::size_t slots_;
    std::vector<std::uint64_t> sent_, released_;
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<NixlChannels>(endpoint, spec);
}

}  // namespace wiregap::nixl
