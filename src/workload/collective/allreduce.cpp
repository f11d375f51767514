#include "workload/collective/allreduce.hpp"

#include <fmt/core.h>

#include <cstring>

#include "transport/loop.hpp"
#include "workload/collective/schedule.hpp"
#include "workload/collective/sums.hpp"
#include "workload/pattern.hpp"

namespace wiregap {
namespace {

class Floats {
public:
    explicit Floats(const Region& memory) : memory_(memory.bytes) {}

    std::span<std::byte> bytes(std::size_t offset, std::size_t size) const {
        return memory_.subspan(offset, size);
    }
    float* at(std::size_t offset) const { return reinterpret_cast<float*>(&memory_[offset]); }
    std::span<float> range(std::size_t offset, std::size_t size) const {
        return {at(offset), size / sizeof(float)};
    }

private:
    std::span<std::byte> memory_;
};

// Iterations run back to back. Every rank times the same ones singly, so that the slowest can be found.
RankTimes time_iterations(std::uint64_t count, auto iteration) {
    const std::uint64_t stride = divide_up(count, timed_operations);
    RankTimes times;
    times.operations.reserve(timed_operations);
    times.start = Clock::now();
    for (std::uint64_t done = 0; done < count; done += stride) {
        const Clock::time_point before = Clock::now();
        iteration();
        times.operations.emplace_back(Clock::now() - before);
        for (std::uint64_t i = done + 1; i < std::min(done + stride, count); ++i) iteration();
    }
    times.end = Clock::now();
    return times;
}

std::optional<std::string> wrong_sum(std::optional<std::size_t> element) {
    if (!element) return std::nullopt;
    return fmt::format("element {} of the result is not the sum of the inputs", *element);
}

class Allreduce final : public Session {
public:
    Allreduce(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory)
        : plan_(plan),
          rank_(endpoint.rank),
          layout_(plan),
          memory_(memory),
          schedule_(allreduce_schedule(plan, rank_)),
          barrier_(barrier_schedule(plan.ranks())),
          channels_(backend.open_channels(
              endpoint, {plan, lanes_of({rank_, next_in_ring(rank_, plan.ranks())}, plan.settings),
                         lanes_of({previous_in_ring(rank_, plan.ranks()), rank_}, plan.settings), memory})) {}

    void prepare(std::uint64_t operations, std::uint64_t epoch, Pulse& pulse) override {
        iterations_ = operations;
        seed_ = seed_of(epoch);
        fill_floats(memory_.range(layout_.input, plan_.size.count), {seed_, rank_, rank_ + 1}, pulse);
    }

    RankTimes run(unsigned /*thread*/, const Patience& patience) override {
        Waiter waiter(patience, plan_.settings.completion);
        execute(barrier_, waiter);  // tighter than the control connections can start the ranks
        return time_iterations(iterations_, [&] { execute(schedule_, waiter); });
    }

    std::optional<std::string> check(Pulse& pulse) const override {
        return wrong_sum(
            check_floats(memory_.range(layout_.output, plan_.size.count), {seed_, 0, plan_.ranks()}, pulse));
    }

    std::vector<Connection*> connections() const override { return {channels_.get()}; }

private:
    // Messages go round the queue pairs in turn.
    void execute(const Schedule& schedule, Waiter& waiter) {
        std::size_t sent = 0;
        std::size_t received = 0;
        while (sent < schedule.sends.size() || received < schedule.receives.size() || !channels_->drained()) {
            const std::size_t before = sent + received;
            if (sent < schedule.sends.size() && try_send(schedule.sends[sent], sent, received)) ++sent;
            if (received < schedule.receives.size() &&
                try_receive(schedule.receives[received], sent, received))
                ++received;
            waiter.after_turn(channels_->progress() || sent + received != before, *channels_);
        }
    }

    bool try_send(const Send& send, std::size_t sent, std::size_t received) {
        return received >= send.after_receives &&
               channels_->try_send(sent % plan_.settings.qps, memory_.bytes(send.offset, send.size),
                                   send.landing);
    }

    bool try_receive(const Receive& receive, std::size_t sent, std::size_t received) {
        const std::size_t lane = received % plan_.settings.qps;
        const std::byte* data = channels_->try_receive(lane, receive.size, receive.landing);
        if (data == nullptr) return false;
        if (receive.after_sends != 0 && (sent < receive.after_sends || !channels_->drained())) return false;
        if (receive.sum)
            add_floats(memory_.at(receive.sum->result), memory_.at(receive.sum->addend),
                       reinterpret_cast<const float*>(data), receive.size / sizeof(float));
        if (receive.copy_to) std::memcpy(memory_.at(*receive.copy_to), data, receive.size);
        channels_->release(lane);
        return true;
    }

    Plan plan_;
    unsigned rank_;
    Layout layout_;
    Floats memory_;
    Schedule schedule_, barrier_;
    std::unique_ptr<Channels> channels_;
    std::uint64_t iterations_ = 0;
    std::uint64_t seed_ = 0;
};

class Sums final : public Session {
public:
    Sums(const Plan& plan, const Region& memory)
        : size_(plan.size.count), chunk_(plan.chunk.count), layout_(plan), memory_(memory) {}

    void prepare(std::uint64_t operations, std::uint64_t epoch, Pulse& pulse) override {
        iterations_ = operations;
        seed_ = seed_of(epoch);
        each_chunk([&](std::size_t at, std::size_t size) {
            fill_floats(memory_.range(layout_.input + at, size), {seed_, 0, 1}, pulse);
        });
        for (std::size_t at = layout_.scratch; at < layout_.total; at += chunk_)
            fill_floats(memory_.range(at, chunk_), {seed_, 1, 2}, pulse);
    }

    RankTimes run(unsigned /*thread*/, const Patience& patience) override {
        return time_iterations(iterations_, [&] {
            each_chunk([&](std::size_t at, std::size_t size) {
                add_floats(memory_.at(layout_.output + at), memory_.at(layout_.input + at),
                           memory_.at(layout_.scratch + at % (layout_.total - layout_.scratch)),
                           size / sizeof(float));
                patience.pulse->beat();
            });
        });
    }

    std::optional<std::string> check(Pulse& pulse) const override {
        std::optional<std::size_t> wrong;
        each_chunk([&](std::size_t at, std::size_t size) {
            if (!wrong) wrong = check_floats(memory_.range(layout_.output + at, size), {seed_, 0, 2}, pulse);
        });
        return wrong_sum(wrong);
    }

    std::vector<Connection*> connections() const override { return {}; }

private:
    void each_chunk(auto visit) const {
        for (std::size_t at = 0; at < size_; at += chunk_) visit(at, std::min(chunk_, size_ - at));
    }

    std::size_t size_, chunk_;
    Layout layout_;
    Floats memory_;
    std::uint64_t iterations_ = 0;
    std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Session> open_allreduce(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                        const Region& memory) {
    return std::make_unique<Allreduce>(backend, endpoint, plan, memory);
}

std::unique_ptr<Session> open_sums(const Plan& plan, const Region& memory) {
    return std::make_unique<Sums>(plan, memory);
}

}  // namespace wiregap
