#include "workload/p2p/tracker.hpp"

#include <rapidcheck.h>

#include <deque>
#include <future>
#include <random>

#include "support/expect.hpp"

namespace wiregap {
namespace {

Plan load_plan(Bytes size, Load load, unsigned threads = 1) {
    return {.transport = "",
            .devices = {},
            .size = size,
            .settings = {.threads = threads},
            .pairs = {{0, 1}},
            .load = load};
}

// Moves one byte a nanosecond, in bursts, for any operation in flight. It reports those that are complete
// late and in any order.
class SimulatedLink final : public Transfers {
public:
    explicit SimulatedLink(unsigned seed) : random_(seed) { clock = {}; }

    static inline Clock::time_point clock;
    std::size_t most_in_flight = 0;
    std::uint64_t moved = 0;

    std::string address_for(unsigned /*peer*/) const override { return ""; }
    void connect(const Addresses& /*addresses*/, const WaitPolicy& /*policy*/) override {}

    void post(unsigned /*caller*/, const Operation& operation) override {
        in_flight_.push_back(operation);
        most_in_flight = std::max(most_in_flight, in_flight_.size());
    }

    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        if (in_flight_.empty()) return false;
        std::swap(in_flight_[random_() % in_flight_.size()], in_flight_.back());
        Operation& operation = in_flight_.back();
        const std::uint64_t burst = std::min(operation.size, 1 + random_() % 40000);
        operation.size -= burst;
        moved += burst;
        clock += std::chrono::nanoseconds(burst);
        if (operation.size == 0 && random_() % 2 == 0) {
            tags.push_back(operation.tag);
            in_flight_.pop_back();
        }
        return true;
    }

private:
    std::mt19937_64 random_;
    std::vector<Operation> in_flight_;
};

TEST(OperationTracker, NoFigureExceedsTheLinkForAnySizesAndOrderOfCompletion) {
    EXPECT_TRUE(rc::check([] {
        const auto up_to = [](unsigned most) {
            return *rc::gen::resize(100, rc::gen::inRange(1U, most + 1));
        };
        Plan plan = load_plan(Bytes{up_to(100'000)}, {up_to(12), (up_to(5) - 1) / 4.0});
        plan.seed = up_to(1000);
        const std::uint64_t operations = up_to(200);
        const Places places = places_of_a_load(plan);
        SimulatedLink link(up_to(1000));
        Heartbeat heartbeat;
        const RankTimes times = OperationTracker(plan, places, operations, [] {
                                    return SimulatedLink::clock;
                                }).drive(0, link, {Seconds{5}, false, &heartbeat});

        const Timings& timings = times.timings;
        constexpr double limit = 1e9 * (1 + 1e-12);
        RC_ASSERT(link.moved == logical_bytes(plan, operations).count);
        RC_ASSERT(link.most_in_flight <= plan.load->concurrency);
        RC_ASSERT(timings.seconds.count == operations &&
                  timings.batch_seconds.count == operations / plan.load->concurrency);
        RC_ASSERT(timings.rates.max <= limit && timings.batch_rates.max <= limit);
        // This link never idles, so the sustained rate is its own.
        RC_ASSERT(times.end - times.start == std::chrono::nanoseconds(link.moved));
    }));
}

// Completes the oldest operation every microsecond.
class SteadyLink final : public Transfers {
public:
    static inline Clock::time_point clock;

    std::string address_for(unsigned /*peer*/) const override { return ""; }
    void connect(const Addresses& /*addresses*/, const WaitPolicy& /*policy*/) override {}
    void post(unsigned /*caller*/, const Operation& operation) override { queue_.push_back(operation.tag); }
    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        if (++polls_ < 4 || queue_.empty()) return true;
        clock += std::chrono::microseconds(1);
        tags.push_back(queue_.front());
        queue_.pop_front();
        return true;
    }

private:
    std::deque<std::uint32_t> queue_;
    unsigned polls_ = 0;
};

TEST(OperationTracker, TheWindowDoesNotDrainBetweenBatches) {
    const Plan plan = load_plan(1000_B, {4});
    const Places places = places_of_a_load(plan);
    SteadyLink link;
    Heartbeat heartbeat;
    const Timings timings = OperationTracker(plan, places, 400'000, [] { return SteadyLink::clock; })
                                .drive(0, link, {Seconds{5}, false, &heartbeat})
                                .timings;
    // An operation waits behind three others, and a batch's first is posted three before its last.
    EXPECT_NEAR(timings.seconds.quantile(0.5), 4e-6, 2e-8);
    EXPECT_DOUBLE_EQ(timings.batch_seconds.max, 7e-6);
    EXPECT_DOUBLE_EQ(timings.batch_rates.min, 4000 / 7e-6);
    EXPECT_DOUBLE_EQ(timings.batch_rates.max, 1e9);
}

// Any thread may get any completion, in any order. Like a NIC, it orders a post before its completion and
// nothing else, so that it hides no race from ThreadSanitizer.
class ShuffledQueue final : public Transfers {
public:
    ShuffledQueue(unsigned entries, unsigned threads) : in_flight_(entries), callers_(threads) {}

    struct Caller {
        std::minstd_rand random;
        std::vector<std::size_t> slots;  // that it posted
        std::uint64_t for_others = 0;
    };
    const std::vector<Caller>& callers() const { return callers_; }

    std::string address_for(unsigned /*peer*/) const override { return ""; }
    void connect(const Addresses& /*addresses*/, const WaitPolicy& /*policy*/) override {}

    void post(unsigned caller, const Operation& operation) override {
        callers_[caller].slots.push_back(operation.offset);
        EXPECT_EQ(operation.tag % callers_.size(), caller);
        EXPECT_FALSE(in_flight_[operation.tag].exchange(true, std::memory_order_release));
    }

    bool poll(unsigned caller, std::vector<std::uint32_t>& tags) override {
        Caller& self = callers_[caller];
        for (int look = 0; look < 2; ++look) {
            const auto tag = static_cast<std::uint32_t>((self.random() + caller) % in_flight_.size());
            if (!in_flight_[tag].exchange(false, std::memory_order_acquire)) continue;
            tags.push_back(tag);
            self.for_others += tag % callers_.size() != caller ? 1U : 0U;
        }
        return !tags.empty();
    }

private:
    std::vector<std::atomic<bool>> in_flight_;
    std::vector<Caller> callers_;
};

TEST(SharedQueue, EightThreadsRetireEveryOperationOnceWhoeverPollsIt) {
    constexpr unsigned threads = 8;
    constexpr std::uint64_t operations = 140'000;  // the books of batches are reused twice
    Plan plan = load_plan(1_B, {.concurrency = 20, .shared_qp = true}, threads);
    plan.span = {operations};
    const Places places = places_of_a_load(plan);
    ShuffledQueue queue(20, threads);
    OperationTracker tracker(plan, places, operations);
    Heartbeat heartbeat;
    std::vector<std::future<RankTimes>> results;
    for (unsigned thread = 0; thread < threads; ++thread)
        results.push_back(std::async(std::launch::async, [&, thread] {
            return tracker.drive(thread, queue, {Seconds{20}, true, &heartbeat});
        }));

    std::vector<Timings> timings;
    timings.reserve(threads);
    for (auto& result : results) timings.push_back(result.get().timings);
    std::vector<unsigned> posts(operations);
    std::uint64_t batches = 0;
    std::uint64_t for_others = 0;
    for (unsigned thread = 0; thread < threads; ++thread) {
        const auto& caller = queue.callers()[thread];
        EXPECT_EQ(timings[thread].seconds.count, caller.slots.size());
        for (const std::size_t slot : caller.slots) ++posts.at(slot);
        batches += timings[thread].batch_seconds.count;
        for_others += caller.for_others;
    }
    EXPECT_EQ(std::ranges::count(posts, 1), operations);
    EXPECT_EQ(batches, operations / 20);
    EXPECT_GT(for_others, 0);
}

}  // namespace
}  // namespace wiregap
