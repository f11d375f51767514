#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "transport/addresses.hpp"
#include "transport/buffer.hpp"

namespace wiregap::shm {

// One end of a queue of messages between two processes. It is small enough to stay in the shared cache.
class Ring {
public:
    struct Shape {
        std::size_t slots;
        std::size_t message;

        std::size_t stride() const { return divide_up(message, line) * line; }
        std::size_t bytes() const { return 2 * line + slots * stride(); }
    };

    Ring(Buffer memory, Shape shape)
        : memory_(std::move(memory)), slots_(shape.slots), stride_(shape.stride()) {}

    const SharedHandle& handle() const { return memory_.region().handle; }

    // The other end's counter is read only when the last value seen is used up: each read moves a cache line.
    bool try_push(std::span<const std::byte> data) {
        if (mine_ - theirs_ == slots_ && mine_ - popped() == slots_) return false;
        std::memcpy(slot(), data.data(), data.size());
        advance(pushes);
        return true;
    }
    std::uint64_t popped() { return theirs_ = counter(pops).load(std::memory_order_acquire); }

    const std::byte* front() {
        if (mine_ == theirs_) theirs_ = counter(pushes).load(std::memory_order_acquire);
        return mine_ == theirs_ ? nullptr : slot();
    }
    void pop() { advance(pops); }

private:
    static constexpr std::size_t line = 128;  // CPUs fetch cache lines in pairs
    static constexpr std::size_t pushes = 0;
    static constexpr std::size_t pops = line;

    std::atomic_ref<std::uint64_t> counter(std::size_t offset) const {
        return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(memory_.data() + offset));
    }
    std::byte* slot() const { return memory_.data() + 2 * line + slot_ * stride_; }
    void advance(std::size_t offset) {
        if (++slot_ == slots_) slot_ = 0;
        counter(offset).store(++mine_, std::memory_order_release);
    }

    Buffer memory_;
    std::size_t slots_;
    std::size_t stride_;
    std::size_t slot_ = 0;
    std::uint64_t mine_ = 0;
    std::uint64_t theirs_ = 0;
};

// A ring for each lane. The receiver makes it and the sender attaches to it.
template <class Interface>
class OverRings : public Interface {
public:
    OverRings(unsigned rank, std::vector<Lane> out, std::vector<Lane> in, Ring::Shape shape)
        : rank_(rank), out_lanes_(std::move(out)), in_lanes_(std::move(in)), shape_(shape) {
        while (in_.size() < in_lanes_.size()) in_.emplace_back(Buffer::make_shared(shape.bytes()), shape);
    }

    std::string address() const override {
        std::string address;
        for (std::size_t i = 0; i < in_.size(); ++i) append_address(address, in_lanes_[i], in_[i].handle());
        return address;
    }

    void connect(std::span<const std::string> addresses, const Patience& /*patience*/) override {
        for (const Lane lane : out_lanes_)
            out_.emplace_back(Buffer::attach(peer_address<SharedHandle>(addresses, lane, rank_)), shape_);
    }

protected:
    Ring& out(std::size_t lane) { return out_[lane]; }
    Ring& in(std::size_t lane) { return in_[lane]; }

private:
    unsigned rank_;
    std::vector<Lane> out_lanes_, in_lanes_;
    Ring::Shape shape_;
    std::vector<Ring> out_, in_;
};

}  // namespace wiregap::shm
