#include "transport/loop.hpp"

#include <rapidcheck.h>

#include "support/expect.hpp"

namespace wiregap {
namespace {

// Completes one request on each lane every few turns.
struct SlowQueue {
    void post(std::size_t lane, unsigned requests) {
        posted.at(lane) += requests;
        deepest = std::max(deepest, posted[lane] - done[lane]);
        longest_list = std::max(longest_list, requests);
    }
    bool progress() {
        if (++turns % turns_a_request != 0) return false;
        for (std::size_t lane = 0; lane < done.size(); ++lane)
            done[lane] = std::min(done[lane] + 1, posted[lane]);
        return true;
    }
    std::uint64_t completed(std::size_t lane) const { return done.at(lane); }
    static bool served() { return true; }
    static void sleep() {}

    std::vector<std::uint64_t> posted, done = posted;
    std::uint64_t turns_a_request = 40;
    std::uint64_t turns = 0, deepest = 0;
    unsigned longest_list = 0;
};

TEST(Loop, PostsEveryRequestWithinTheDepthAndWaitsForTheLast) {
    EXPECT_TRUE(rc::check([] {
        const auto counts = *rc::gen::resize(4, rc::gen::container<std::vector<std::uint64_t>>(
                                                    rc::gen::resize(100, rc::gen::inRange(0UL, 90UL))));
        const unsigned depth = *rc::gen::inRange(1U, 20U);
        const unsigned batch = *rc::gen::inRange(1U, depth + 1);
        SlowQueue queue{std::vector<std::uint64_t>(counts.size())};
        Pulse pulse;
        keep_window_full(queue, counts, {.depth = depth, .batch = batch}, {Seconds{5}, false, &pulse});
        RC_ASSERT(queue.posted == counts && queue.done == counts);
        RC_ASSERT(queue.deepest <= depth && queue.longest_list <= batch);
        if (std::ranges::any_of(counts, [](std::uint64_t count) { return count > 40; }))
            RC_ASSERT(queue.deepest == depth);
    }));
}

TEST(Loop, KeepsABoundedNumberOfTimes) {
    SlowQueue queue{.posted = {0}, .turns_a_request = 1};
    Pulse pulse;
    const FlowTimes times = keep_window_full(queue, std::vector{100'000UL}, {}, {Seconds{5}, false, &pulse});
    EXPECT_EQ(times.requests.size(), timed_operations);
}

TEST(Loop, GivesUpOnAQueueThatNeverCompletes) {
    for (const Completion completion : {Completion::poll, Completion::event}) {
        SlowQueue queue{.posted = {0}, .turns_a_request = ~0UL};
        Pulse pulse;
        const auto run = [&] {
            keep_window_full(queue, std::vector{5UL}, {.completion = completion},
                             {Seconds{0.02}, false, &pulse});
        };
        EXPECT_EQ(error_of<RunError>(run), "no progress for 20.0 ms");
    }
}

}  // namespace
}  // namespace wiregap
