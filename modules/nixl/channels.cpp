// A message is a write with a notification, into the receiver's next staging slot or straight to its landing
// place. Credits come back as notifications.

#include "backend/addresses.hpp"
#include "backend/gpu/gpu.hpp"
#include "nixl/agent.hpp"
#include "nixl/module.hpp"

namespace wiregap::nixl {
namespace {

// A base, so that it is made before the agent registers it, and freed after.
struct Staging {
    Region staging;
};

std::vector<Lane> both(const ChannelSpec& spec) {
    std::vector<Lane> lanes = lanes_in(spec.out);
    lanes.insert(lanes.end(), spec.in.begin(), spec.in.end());
    return lanes;
}

class NixlChannels final : Staging, public OverAgent<Channels> {
public:
    NixlChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : Staging{memory_beside(spec.memory,
                                spec.staging_of(spec.in.size(), 2UL * spec.plan.settings.depth))},
          OverAgent(endpoint, spec.plan, {spec.memory.bytes, staging.bytes}, both(spec)),
          spec_(spec),
          slots_(2UL * spec.plan.settings.depth),
          sent_(spec.out.size()),
          released_(spec.in.size()) {
        for (std::size_t lane = 0; lane < spec.in.size(); ++lane)
            rooms_.push_back(spec.staging_of(lane, slots_));
    }

    std::string address() const override {
        std::string rooms;
        for (std::size_t lane = 0; lane < rooms_.size(); ++lane)
            append_address(rooms, spec_.in[lane], rooms_[lane]);
        return join_parts({OverAgent::address(), rooms});
    }

    void connect(std::span<const std::string> addresses, const Patience& patience) override {
        OverAgent::connect(parts_of(addresses, 0), patience);
        const std::vector<std::string> rooms = parts_of(addresses, 1);
        for (const Channel& way : spec_.out)
            peer_rooms_.push_back(peer_address<std::size_t>(rooms, way, way.edge.from));
    }

    bool try_send(std::size_t lane, std::span<const std::byte> data,
                  std::optional<std::size_t> landing) override {
        const Channel& way = spec_.out[lane];
        if (sent_[lane] - agent().heard(credits(way)) == slots_) return false;
        const Piece piece{data.data(), landing.value_or(peer_rooms_[lane] + slot(way, sent_[lane])),
                          data.size()};
        agent().start(lane, NIXL_WRITE, landing ? 0 : 1, {&piece, 1}, 0, Notice{arrivals(way), 1});
        ++sent_[lane];
        return true;
    }

    const std::byte* try_receive(std::size_t lane, std::size_t /*size*/, std::optional<std::size_t> landing,
                                 std::byte* /*room*/) override {
        if (agent().heard(arrivals(spec_.in[lane])) == released_[lane]) return nullptr;
        return landing ? &spec_.memory.bytes[*landing]
                       : staging.bytes.data() + rooms_[lane] + slot(spec_.in[lane], released_[lane]);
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

    std::size_t unfinished(std::size_t lane) override { return agent().unfinished(lane); }
    void sleep() override {}

private:
    // Each is counted under the rank that sends the notification.
    static std::uint32_t arrivals(Lane lane) { return lane.edge.from << 16U | 2 * lane.index; }
    static std::uint32_t credits(Lane lane) { return lane.edge.to << 16U | (2 * lane.index + 1); }
    std::size_t slot(const Channel& way, std::uint64_t message) const {
        return message % slots_ * way.stride();
    }

    ChannelSpec spec_;
    std::size_t slots_;
    std::vector<std::size_t> rooms_, peer_rooms_;  // offsets in the staging memory
    std::vector<std::uint64_t> sent_, released_;
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<NixlChannels>(endpoint, spec);
}

}  // namespace wiregap::nixl
