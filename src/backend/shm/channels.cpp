// A small message goes through the ring. A large one is copied once, by the kernel, between the two ranks'
// own buffers: the sender writes it to its landing place, or lets the receiver read it. The ring then carries
// only a notification. Where the kernel forbids that, all messages go through the ring.

#include <sys/prctl.h>
#include <sys/uio.h>

#include <filesystem>

#include "backend/shm/ring.hpp"
#include "backend/shm/shm.hpp"

namespace wiregap::shm {
namespace {

// Below this, the system call costs more than the second copy.
constexpr std::size_t smallest_direct = (16_KiB).count;

// Another process's memory.
struct Neighbour {
    pid_t pid;
    std::uint64_t memory;

    bool copy(decltype(process_vm_readv) call, std::span<const std::byte> own, std::size_t offset) const {
        // The kernel moves a little under 2 GiB at a time.
        for (std::size_t done = 0; done < own.size();) {
            const iovec here{const_cast<std::byte*>(&own[done]), own.size() - done};
            // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never used here
            const iovec there{reinterpret_cast<void*>(memory + offset + done), own.size() - done};
            const ssize_t moved = call(pid, &here, 1, &there, 1, 0);
            if (moved <= 0) return false;
            done += static_cast<std::size_t>(moved);
        }
        return true;
    }
};

const std::string& pid_namespace() {
    static const std::string name = std::filesystem::read_symlink("/proc/self/ns/pid");
    return name;
}

class ShmChannels final : public OverRings<Channels> {
public:
    ShmChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : OverRings(endpoint.rank, shaped(spec.out, spec.plan), shaped(spec.in, spec.plan)),
          spec_(spec),
          memory_(spec.memory.bytes),
          staging_(
              Buffer::make_private(std::min(spec.plan.chunk.count, spec.staging_of(spec.in.size(), 1)))) {
        // Under Yama, this lets in the processes that this rank's launcher has started.
        prctl(PR_SET_PTRACER, getppid());
    }

    std::string address_for(unsigned peer) const override {
        return join_parts({OverRings::address_for(peer), std::to_string(getpid()),
                           std::to_string(address_of(memory_.data())), pid_namespace()});
    }

    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        OverRings::connect(parts_of(addresses, 0), policy);
        const auto neighbour = [&](unsigned rank, Ring& ring) {
            const Neighbour found{std::stoi(part_of(address_from(addresses, rank), 1)),
                                  std::stoull(part_of(address_from(addresses, rank), 2))};
            // In another namespace the same number is another process.
            if (std::byte trial{}; part_of(address_from(addresses, rank), 3) != pid_namespace() ||
                                   !found.copy(process_vm_readv, {&trial, 1}, 0))
                ring.forbid_direct();
            return found;
        };
        for (const Channel& channel : spec_.in)
            senders_.push_back({neighbour(channel.edge.from, in(senders_.size()))});
        for (const Channel& channel : spec_.out)
            receivers_.push_back({neighbour(channel.edge.to, out(receivers_.size()))});
    }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> landing) override {
        Ring& ring = out(qp);
        if (data.size() < smallest_direct || !ring.allows_direct()) return ring.try_push(data);
        if (ring.is_full()) return false;
        if (landing && !receivers_[qp].copy(process_vm_writev, data, *landing))
            throw_system_error("writing to the memory of rank " + std::to_string(spec_.out[qp].edge.to),
                               errno);
        const auto offset = static_cast<std::size_t>(data.data() - memory_.data());
        ring.try_push(std::as_bytes(std::span(&offset, 1)));
        if (!landing) receivers_[qp].last_lent = ring.count();
        return true;
    }

    const std::byte* try_receive(std::size_t qp, std::size_t size, std::optional<std::size_t> landing,
                                 std::byte* room) override {
        Sender& sender = senders_[qp];
        if (sender.borrowed != nullptr) return sender.borrowed;
        const std::byte* data = in(qp).front();
        if (data == nullptr) return nullptr;
        if (size < smallest_direct || !in(qp).allows_direct())
            return landing ? static_cast<std::byte*>(std::memcpy(&memory_[*landing], data, size)) : data;
        if (landing) return &memory_[*landing];

        std::size_t offset = 0;
        std::memcpy(&offset, data, sizeof offset);
        if (room == nullptr) room = staging_.data();
        if (!sender.copy(process_vm_readv, {room, size}, offset))
            throw_system_error("reading the memory of rank " + std::to_string(spec_.in[qp].edge.from), errno);
        in(qp).pop();  // now, since two ranks may each wait for the other to have read
        return sender.borrowed = room;
    }

    void release(std::size_t qp) override {
        if (std::exchange(senders_[qp].borrowed, nullptr) == nullptr) in(qp).pop();
    }

    std::size_t unfinished(std::size_t qp) override {
        Ring& ring = out(qp);
        return ring.has_popped(receivers_[qp].last_lent) ? 0 : ring.count() - ring.popped();
    }

    bool progress() override { return false; }
    void sleep() override {}

private:
    struct Receiver : Neighbour {
        std::uint64_t last_lent = 0;
    };
    struct Sender : Neighbour {
        const std::byte* borrowed = nullptr;  // the copy of its next message
    };

    static Shaped shaped(const std::vector<Channel>& channels, const Plan& plan) {
        Shaped list;
        for (const Channel& channel : channels)
            list.push_back({channel, {2UL * plan.settings.depth, channel.largest}});
        return list;
    }

    ChannelSpec spec_;
    std::span<std::byte> memory_;
    Buffer staging_;
    std::vector<Receiver> receivers_;
    std::vector<Sender> senders_;
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<ShmChannels>(endpoint, spec);
}

}  // namespace wiregap::shm
