#include "backend/loop.hpp"

#include <rapidcheck.h>

#include "support/expect.hpp"

namespace wiregap {
namespace {

// Completes one request on each QP every few turns.
struct SlowQueue {
    void post(std::size_t qp, unsigned requests) {
        posted.at(qp) += requests;
        deepest = std::max(deepest, posted[qp] - done[qp]);
        longest_list = std::max(longest_list, requests);
    }
    bool progress() {
        if (++turns % turns_a_request != 0) return false;
        for (std::size_t qp = 0; qp < done.size(); ++qp) done[qp] = std::min(done[qp] + 1, posted[qp]);
        return true;
    }
    std::uint64_t completed(std::size_t qp) const { return done.at(qp); }
    bool served() const { return Clock::now() >= needed_until; }
    static void sleep() {}

    std::vector<std::uint64_t> posted, done = posted;
    std::uint64_t turns_a_request = 40;
    std::uint64_t turns = 0, deepest = 0;
    unsigned longest_list = 0;
    Clock::time_point needed_until{};
};

FlowTimes run_loop(SlowQueue& queue, const std::vector<std::uint64_t>& counts, const Settings& settings,
                   unsigned blocks = 1, Seconds timeout = Seconds{5}) {
    Plan plan;
    plan.settings = settings;
    plan.blocks = blocks;
    Heartbeat heartbeat;
    return keep_window_full(queue, counts, plan, {timeout, false, &heartbeat});
}

TEST(Loop, PostsEveryRequestWithinTheDepthAndWaitsForTheLast) {
    EXPECT_TRUE(rc::check([] {
        const auto counts = *rc::gen::resize(4, rc::gen::container<std::vector<std::uint64_t>>(
                                                    rc::gen::resize(100, rc::gen::inRange(0UL, 90UL))));
        const unsigned depth = *rc::gen::inRange(1U, 20U);
        const unsigned batch = *rc::gen::inRange(1U, depth + 1);
        SlowQueue queue{std::vector<std::uint64_t>(counts.size())};
        run_loop(queue, counts, {.depth = depth, .batch = batch});
        RC_ASSERT(queue.posted == counts && queue.done == counts);
        RC_ASSERT(queue.deepest <= depth && queue.longest_list <= batch);
        if (std::ranges::any_of(counts, [](std::uint64_t count) { return count > 40; }))
            RC_ASSERT(queue.deepest == depth);
    }));
}

TEST(Loop, KeepsABoundedNumberOfTimes) {
    SlowQueue queue{.posted = {0}, .turns_a_request = 1};
    EXPECT_EQ(run_loop(queue, {100'000}, {}).operations.size(), timed_operations);
}

TEST(Loop, TimesEveryOperationOfAShortRunThoughAllAreInFlightAtOnce) {
    SlowQueue queue{{0}};
    EXPECT_EQ(run_loop(queue, {10}, {.depth = 128}).operations.size(), 10);
}

TEST(Loop, TimesAnOperationFromItsFirstBlockToItsLast) {
    SlowQueue queue{.posted = {0}, .turns_a_request = 1};
    const FlowTimes times = run_loop(queue, {200'000}, {}, 100'000);
    ASSERT_EQ(times.operations.size(), 2);
    EXPECT_GT(times.operations[0] + times.operations[1], (times.end - times.start) / 2);
}

TEST(Loop, ServesThePeerToItsEndButTimesOnlyItsOwnRequests) {
    SlowQueue queue{.posted = {0}, .needed_until = Clock::now() + std::chrono::milliseconds(300)};
    EXPECT_LT(run_loop(queue, {1}, {}).end, queue.needed_until);
    EXPECT_TRUE(queue.served());
}

TEST(Loop, GivesUpOnAQueueThatNeverCompletes) {
    for (const Completion completion : {Completion::poll, Completion::event}) {
        SlowQueue queue{.posted = {0}, .turns_a_request = ~0UL};
        const auto run = [&] { run_loop(queue, {5}, {.completion = completion}, 1, Seconds{0.02}); };
        EXPECT_EQ(error_of<RunError>(run), "no progress for 20.0 ms");
    }
}

}  // namespace
}  // namespace wiregap
