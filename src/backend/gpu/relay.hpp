#pragma once

#include <deque>

#include "backend/contract.hpp"
#include "backend/gpu/gpu.hpp"

namespace wiregap {

// Ordered messages between GPUs, over a transport that reaches only host memory. Each is copied into a pinned
// slot, sent to one of the receiver's, and copied on from there. The three stages of different messages
// overlap.
class Relay {
public:
    struct Way : Qp {
        std::size_t largest = 0;
        bool on_host = false;  // its messages, whatever the rank's memory is
    };

    // `gpu` is null on a rank with host memory. Each way has `slots` at both ends.
    Relay(const Backend& backend, const Endpoint& endpoint, Plan plan, GpuContext* gpu,
          const std::vector<Way>& out, const std::vector<Way>& in, std::size_t slots);

    std::string address_for(unsigned peer) const;
    void connect(const Addresses& addresses, const WaitPolicy& policy);
    void settle(const WaitPolicy& policy);
    const Channels& inner() const { return *inner_; }

    // False: no slot is free.
    bool try_push(std::size_t way, std::span<const std::byte> data);
    // Of the pushed messages, those that this rank must still move on.
    std::size_t unsent(std::size_t way);
    // Those that are in the receiver's own memory.
    std::uint64_t delivered(std::size_t way) const { return out_[way].delivered; }

    // Starts the copy of the next message to `room`, if it has arrived.
    bool try_pull(std::size_t way, std::span<std::byte> room);
    // Those copies that are done.
    std::uint64_t pulled(std::size_t way) const { return in_[way].done; }

    bool progress();
    void sleep();

private:
    struct Copying {
        std::size_t size;
        std::uint64_t mark;
    };
    struct End {
        Way way;
        std::size_t room;  // the offset of its slots
        GpuStream* stream;
        std::deque<Copying> copying{};
        std::uint64_t done = 0;  // sent, or copied out

        void start_copy(std::byte* to, std::span<const std::byte> from);
        bool has_copied() const;
    };
    struct Sender : End {
        std::size_t peer_room = 0;
        std::uint64_t delivered = 0;
    };
    struct Receiver : End {
        std::size_t credit = 0;  // the offset of the count that goes back
        std::uint64_t told = 0;
        bool is_telling = false;
    };

    std::size_t slot_of(const End& end, std::uint64_t message) const;
    bool advance_out(std::size_t way);
    bool advance_in(std::size_t way);

    std::size_t slots_;
    Completion completion_;
    Region memory_;
    std::unique_ptr<GpuStream> from_gpu_, to_gpu_;
    std::vector<Sender> out_;
    std::vector<Receiver> in_;
    std::unique_ptr<Channels> inner_;  // the ways, and then each one's credits in the other direction
};

// The parts of a connection that all kinds have in common.
template <class Interface>
class OverRelay : public Interface {
public:
    OverRelay(DataPath path, Relay relay) : path_(path), relay_(std::move(relay)) {}

    std::string address_for(unsigned peer) const override { return relay_.address_for(peer); }
    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        relay_.connect(addresses, policy);
    }
    void settle(const WaitPolicy& policy) override { relay_.settle(policy); }
    Counters counters() const override { return relay_.inner().counters(); }
    std::optional<Route> route() const override { return relay_.inner().route(); }
    std::set<DataPath> paths() const override { return {path_}; }
    void sleep() override { relay_.sleep(); }

protected:
    Relay& relay() { return relay_; }

private:
    DataPath path_;
    Relay relay_;
};

}  // namespace wiregap
