// A rank maps its neighbour's GPU memory, and its own GPU copies to it or from it.

#include <deque>
#include <map>

#include "backend/gpu/gpu.hpp"
#include "backend/gpu/paths.hpp"
#include "backend/shm/ring.hpp"

namespace wiregap {
namespace {

std::string shared(const Region& region) {
    return region.bytes.empty() ? "" : region.on_gpu->share(region.bytes);
}

// A message is copied to its landing place or the receiver's next slot. A notification follows through a ring
// with as many slots.
class IpcChannels final : public shm::OverRings<Channels> {
public:
    IpcChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : OverRings(endpoint.rank, shaped(spec.out, spec.plan), shaped(spec.in, spec.plan)),
          spec_(spec),
          slots_(2UL * spec.plan.settings.depth),
          staging_(memory_beside(spec.memory, spec.staging_of(spec.in.size(), slots_))),
          stream_(spec.memory.on_gpu->gpu().open_stream()) {
        for (std::size_t qp = 0; qp < spec.in.size(); ++qp) rooms_.push_back(spec.staging_of(qp, slots_));
    }

    std::string address_for(unsigned peer) const override {
        std::string rooms;
        for (std::size_t qp = 0; qp < rooms_.size(); ++qp)
            append_address(rooms, peer, spec_.in[qp], rooms_[qp]);
        const std::string memory = rooms.empty() ? "" : shared(spec_.memory);
        return join_parts({OverRings::address_for(peer), rooms, memory, shared(staging_)});
    }

    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        OverRings::connect(parts_of(addresses, 0), policy);
        const Addresses rooms = parts_of(addresses, 1);
        const auto attached = [&](unsigned rank, std::size_t part) {
            Region& region = attached_[{rank, part}];
            if (const std::string handle = part_of(address_from(addresses, rank), part);
                !region.owner && !handle.empty())
                region = spec_.memory.on_gpu->gpu().attach(handle);
            policy.heartbeat->beat();
            return region.bytes.data();
        };
        for (const Channel& way : spec_.out)
            out_.push_back({attached(way.edge.to, 2),
                            attached(way.edge.to, 3) + peer_address<std::size_t>(rooms, way, way.edge.from)});
    }

    void disconnect() override { attached_.clear(); }
    std::set<DataPath> paths() const override {
        return out_.empty() ? std::set<DataPath>() : std::set{DataPath::peer};
    }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> landing) override {
        Receiver& peer = out_[qp];
        const std::uint64_t message = out(qp).count() + peer.marks.size();
        if (message >= slots_ && !out(qp).has_popped(message - slots_ + 1)) return false;
        stream_->copy(
            landing ? peer.memory + *landing : peer.slots + message % slots_ * spec_.out[qp].stride(), data);
        peer.marks.push_back(stream_->mark());
        return true;
    }

    const std::byte* try_receive(std::size_t qp, std::size_t /*size*/, std::optional<std::size_t> landing,
                                 std::byte* /*room*/) override {
        if (in(qp).front() == nullptr) return nullptr;
        return landing ? &spec_.memory.bytes[*landing]
                       : &staging_.bytes[rooms_[qp] + in(qp).count() % slots_ * spec_.in[qp].stride()];
    }

    void release(std::size_t qp) override { in(qp).pop(); }

    bool progress() override {
        bool moved = false;
        for (std::size_t qp = 0; qp < out_.size(); ++qp)
            for (auto& marks = out_[qp].marks; !marks.empty() && stream_->has_reached(marks.front());
                 marks.pop_front())
                moved = out(qp).try_push(news);
        return moved;
    }

    std::size_t unfinished(std::size_t qp) override { return out_[qp].marks.size(); }
    void sleep() override {}

private:
    static constexpr std::array<std::byte, 1> news{};

    struct Receiver {
        std::byte *memory, *slots;
        std::deque<std::uint64_t> marks{};
    };

    static Shaped shaped(const std::vector<Channel>& channels, const Plan& plan) {
        Shaped list;
        for (const Channel& channel : channels)
            list.push_back({channel, {2UL * plan.settings.depth, news.size()}});
        return list;
    }

    ChannelSpec spec_;
    std::size_t slots_;
    Region staging_;
    std::vector<std::size_t> rooms_;
    std::map<std::pair<unsigned, std::size_t>, Region> attached_;
    std::vector<Receiver> out_;
    std::unique_ptr<GpuStream> stream_;
};

class IpcTransfers final : public Transfers {
public:
    IpcTransfers(const Endpoint& endpoint, const TransferSpec& spec)
        : rank_(endpoint.rank), spec_(spec), stream_(spec.memory().on_gpu->gpu().open_stream()) {}

    std::string address_for(unsigned /*peer*/) const override { return shared(spec_.exposed); }
    void connect(const Addresses& addresses, const WaitPolicy& /*policy*/) override {
        if (spec_.posting)
            peer_ = spec_.local.on_gpu->gpu().attach(address_from(addresses, peer_of(*spec_.posting, rank_)));
    }
    void disconnect() override { peer_ = {}; }
    std::set<DataPath> paths() const override { return {DataPath::peer}; }

    void post(unsigned /*caller*/, const Operation& operation) override {
        std::byte* from = &spec_.local.bytes[operation.offset];
        std::byte* to = &peer_.bytes[operation.offset];
        if (operation.reads != 0) std::swap(from, to);
        for (const std::size_t block : spec_.blocks)
            stream_->copy(to + block, {from + block, operation.size});
        posted_.push_back({operation.tag, marks_ + 1});
    }

    // One mark serves all that were posted since the last.
    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        if (!posted_.empty() && posted_.back().mark > marks_) marks_ = stream_->mark();
        for (; !posted_.empty() && stream_->has_reached(posted_.front().mark); posted_.pop_front())
            tags.push_back(posted_.front().tag);
        return !tags.empty();
    }

private:
    struct Posted {
        std::uint32_t tag;
        std::uint64_t mark;
    };

    unsigned rank_;
    TransferSpec spec_;
    Region peer_;
    std::unique_ptr<GpuStream> stream_;
    std::deque<Posted> posted_;
    std::uint64_t marks_ = 0;
};

}  // namespace

std::unique_ptr<Channels> open_ipc(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<IpcChannels>(endpoint, spec);
}

std::unique_ptr<Transfers> open_ipc(const Endpoint& endpoint, const TransferSpec& spec) {
    return std::make_unique<IpcTransfers>(endpoint, spec);
}

}  // namespace wiregap
