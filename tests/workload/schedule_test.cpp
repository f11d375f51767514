#include "workload/collective/schedule.hpp"

#include <rapidcheck.h>

#include "support/expect.hpp"
#include "workload/pattern.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

Plan any_allreduce() {
    const auto between = [](unsigned low, unsigned high) {
        return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
    };
    Plan plan{.workload = Workload::allreduce,
              .transport = "",
              .devices = std::vector<std::string>(between(2, 9)),
              .size = 4_B * between(1, 300),
              .settings = {.depth = between(1, 4), .qps = between(1, 2)},
              .algorithm = *rc::gen::element(Algorithm::ring, Algorithm::naive_ring)};
    plan.chunk = plan.algorithm == Algorithm::ring ? 4_B * between(1, 40) : plan.size;
    return plan;
}

// Runs the schedules one action at a time, in any order that they allow. As on a NIC, a message with a
// landing place is written there as soon as it is sent.
class Interleaving {
public:
    explicit Interleaving(const Plan& plan) : plan_(plan), layout_(plan) {
        for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
            ranks_.push_back(
                {allreduce_schedule(plan, rank), std::vector<float>(layout_.total / sizeof(float))});
            fill_floats(at(ranks_.back(), layout_.input, plan.size.count), {1, rank, rank + 1}, pulse_);
        }
    }

    bool step(unsigned first) {
        for (unsigned i = 0; i < 2 * plan_.ranks(); ++i) {
            const unsigned rank = (first + i) / 2 % plan_.ranks();
            if ((first + i) % 2 == 0 ? send(ranks_[rank], ranks_[next_in_ring(rank, plan_.ranks())])
                                     : receive(ranks_[rank]))
                return true;
        }
        return false;
    }

    bool every_rank_has_the_sum() {
        return std::ranges::all_of(ranks_, [&](State& rank) {
            return rank.sent == rank.schedule.sends.size() && rank.inbox.size() == rank.received &&
                   !check_floats(at(rank, layout_.output, plan_.size.count), {1, 0, plan_.ranks()}, pulse_);
        });
    }

private:
    struct State {
        Schedule schedule;
        std::vector<float> memory;
        std::vector<std::vector<float>> inbox{};
        std::size_t sent = 0, received = 0;
    };

    static std::span<float> at(State& rank, std::size_t offset, std::size_t size) {
        return std::span(rank.memory).subspan(offset / sizeof(float), size / sizeof(float));
    }

    static bool send(State& from, State& to) {
        if (from.sent == from.schedule.sends.size() ||
            from.received < from.schedule.sends[from.sent].after_receives)
            return false;
        const Send& message = from.schedule.sends[from.sent++];
        const auto data = at(from, message.offset, message.size);
        to.inbox.emplace_back(data.begin(), data.end());
        if (message.landing) std::ranges::copy(data, at(to, *message.landing, message.size).begin());
        return true;
    }

    static bool receive(State& rank) {
        if (rank.received == rank.inbox.size() ||
            rank.sent < rank.schedule.receives.at(rank.received).after_sends)
            return false;
        const Receive& message = rank.schedule.receives[rank.received];
        const std::vector<float>& data = rank.inbox[rank.received++];
        RC_ASSERT(data.size() * sizeof(float) == message.size);
        if (message.sum)
            std::ranges::transform(data, at(rank, message.sum->addend, message.size),
                                   at(rank, message.sum->result, message.size).begin(), std::plus());
        if (message.copy_to) std::ranges::copy(data, at(rank, *message.copy_to, message.size).begin());
        return true;
    }

    Pulse pulse_;
    Plan plan_;
    Layout layout_;
    std::vector<State> ranks_;
};

TEST(Schedule, EveryInterleavingEndsWithTheSum) {
    EXPECT_TRUE(rc::check([] {
        Interleaving run(any_allreduce());
        for (auto draw = *rc::gen::arbitrary<unsigned>(); run.step(draw >> 16U);)
            draw = draw * 1664525 + 1013904223;
        RC_ASSERT(run.every_rank_has_the_sum());
    }));
}

TEST(Schedule, TheRingSendsTheMinimumAndTheNaiveRingABufferARound) {
    EXPECT_TRUE(rc::check([] {
        const Plan plan = any_allreduce();
        std::uint64_t sent = 0;
        for (const Transfer& transfer : traffic_of(plan)) {
            RC_ASSERT(transfer.message.count <= plan.chunk.count);
            sent += transfer.bytes.count;
        }
        RC_ASSERT(sent == plan.size.count * (plan.ranks() - 1) *
                              (plan.algorithm == Algorithm::ring ? 2 : plan.ranks()));
    }));
}

}  // namespace
}  // namespace wiregap
