#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "backend/addresses.hpp"
#include "backend/buffer.hpp"

namespace wiregap::shm {

// One end of a queue of messages between two processes. It is small enough to stay in the shared cache. A
// slot starts with its message's number, so a small message and its notification share one cache line.
class Ring {
public:
    struct Shape {
        std::size_t slots;
        std::size_t message;
        std::size_t lead() const { return message <= 1024 ? sizeof(std::uint64_t) : line; }
        std::size_t stride() const { return divide_up(lead() + message, line) * line; }
        std::size_t bytes() const { return first_slot + slots * stride(); }
    };

    Ring(Buffer memory, Shape shape)
        : memory_(std::move(memory)),
          slots_(shape.slots),
          lead_(shape.lead()),
          stride_(shape.stride()),
          end_(shape.bytes()) {}

    const SharedHandle& handle() const { return memory_.region().handle; }

    // The receiver's count is read only when the last value seen is used up: each read moves a cache line.
    bool has_popped(std::uint64_t count) { return popped_ >= count || popped() >= count; }
    bool is_full() { return count_ >= slots_ && !has_popped(count_ - slots_ + 1); }
    std::uint64_t count() const { return count_; }

    bool try_push(std::span<const std::byte> data) {
        if (is_full()) return false;
        std::memcpy(memory_.data() + slot_ + lead_, data.data(), data.size());
        advance(slot_);
        return true;
    }
    std::uint64_t popped() { return popped_ = number_at(0).load(std::memory_order_acquire); }

    const std::byte* front() const {
        return number_at(slot_).load(std::memory_order_acquire) > count_ ? memory_.data() + slot_ + lead_
                                                                         : nullptr;
    }
    void pop() { advance(0); }

    // Either end may say, before the first message, that it cannot reach the other's own memory.
    void forbid_direct() { number_at(line).store(1); }
    bool allows_direct() const { return number_at(line).load(std::memory_order_relaxed) == 0; }

private:
    static constexpr std::size_t line = 64;
    static constexpr std::size_t first_slot = 2 * line;  // CPUs fetch cache lines in pairs

    std::atomic_ref<std::uint64_t> number_at(std::size_t offset) const {
        return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(memory_.data() + offset));
    }
    void advance(std::size_t published_at) {
        number_at(published_at).store(++count_, std::memory_order_release);
        slot_ += stride_;
        if (slot_ == end_) slot_ = first_slot;
    }

    Buffer memory_;
    std::size_t slots_, lead_, stride_, end_;
    std::size_t slot_ = first_slot;
    std::uint64_t count_ = 0;  // pushed or popped, by this end
    std::uint64_t popped_ = 0;
};

// A ring for each QP. The receiver makes it and the sender attaches to it.
template <class Interface>
class OverRings : public Interface {
public:
    using Shaped = std::vector<std::pair<Qp, Ring::Shape>>;

    OverRings(unsigned rank, Shaped out, Shaped in)
        : rank_(rank), out_qps_(std::move(out)), in_qps_(std::move(in)) {
        for (const auto& [qp, shape] : in_qps_) in_.emplace_back(Buffer::make_shared(shape.bytes()), shape);
    }

    std::string address_for(unsigned peer) const override {
        std::string address;
        for (std::size_t i = 0; i < in_.size(); ++i)
            append_address(address, peer, in_qps_[i].first, in_[i].handle());
        return address;
    }

    void connect(const Addresses& addresses, const WaitPolicy& /*policy*/) override {
        for (const auto& [qp, shape] : out_qps_)
            out_.emplace_back(Buffer::attach(peer_address<SharedHandle>(addresses, qp, rank_)), shape);
    }

protected:
    Ring& out(std::size_t qp) { return out_[qp]; }
    Ring& in(std::size_t qp) { return in_[qp]; }

private:
    unsigned rank_;
    Shaped out_qps_, in_qps_;
    std::vector<Ring> out_, in_;
};

}  // namespace wiregap::shm
