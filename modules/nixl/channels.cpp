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

std::vector<Qp> both(const ChannelSpec& spec) {
    std::vector<Qp> qps = qps_in(spec.out);
    qps.insert(qps.end(), spec.in.begin(), spec.in.end());
    return qps;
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
        for (std::size_t qp = 0; qp < spec.in.size(); ++qp) rooms_.push_back(spec.staging_of(qp, slots_));
    }

    std::string address_for(unsigned peer) const override {
        std::string rooms;
        for (std::size_t qp = 0; qp < rooms_.size(); ++qp)
            append_address(rooms, peer, spec_.in[qp], rooms_[qp]);
        return join_parts({OverAgent::address_for(peer), rooms});
    }

    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        OverAgent::connect(parts_of(addresses, 0), policy);
        const Addresses rooms = parts_of(addresses, 1);
        for (const Channel& way : spec_.out)
            peer_rooms_.push_back(peer_address<std::size_t>(rooms, way, way.edge.from));
    }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> landing) override {
        const Channel& way = spec_.out[qp];
        if (sent_[qp] - agent().heard(credits(way)) == slots_) return false;
        const Piece piece{data.data(), landing.value_or(peer_rooms_[qp] + slot(way, sent_[qp])), data.size()};
        agent().start(qp, NIXL_WRITE, landing ? 0 : 1, {&piece, 1}, 0, Notice{arrivals(way), 1});
        ++sent_[qp];
        return true;
    }

    const std::byte* try_receive(std::size_t qp, std::size_t /*size*/, std::optional<std::size_t> landing,
                                 std::byte* /*room*/) override {
        if (agent().heard(arrivals(spec_.in[qp])) == released_[qp]) return nullptr;
        return landing ? &spec_.memory.bytes[*landing]
                       : staging.bytes.data() + rooms_[qp] + slot(spec_.in[qp], released_[qp]);
    }

    void release(std::size_t qp) override {
        const unsigned depth = spec_.plan.settings.depth;
        if (++released_[qp] % depth == 0) agent().notify(sent_.size() + qp, {credits(spec_.in[qp]), depth});
    }

    bool progress() override {
        bool moved = agent().listen();
        for (std::size_t qp = 0; qp < sent_.size(); ++qp)
            while (agent().next_finished(qp)) moved = true;
        return moved;
    }

    std::size_t unfinished(std::size_t qp) override { return agent().unfinished(qp); }
    void sleep() override {}

private:
    // Each is counted under the rank that sends the notification.
    static std::uint32_t arrivals(Qp qp) { return qp.edge.from << 16U | 2 * qp.index; }
    static std::uint32_t credits(Qp qp) { return qp.edge.to << 16U | (2 * qp.index + 1); }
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
