// The contract of a transport. Every repeat checks every byte that was received.
#include <fmt/format.h>

#include "support/expect.hpp"
#include "support/thread_job.hpp"
#include "verbs/strict_nic/strict_nic.hpp"

namespace wiregap {
namespace {

class EveryTransport : public testing::TestWithParam<const char*> {
protected:
    void TearDown() override {
        EXPECT_THAT(fabric_.violations(), IsEmpty());
        EXPECT_EQ(fabric_.live_objects(), 0);
    }

    // Repeats of several lengths, on connections that stay open.
    static void expect_delivery(const std::string& line) {
        SCOPED_TRACE(line);
        ThreadJob job(fmt::format("{} --transport {} --timeout 10s", line, GetParam()));
        const bool pairs = is_point_to_point(job.plan().workload);
        for (const std::uint64_t operations : {1U, pairs ? 37U : 3U, 2U}) {
            const Repeat repeat = job.repeat(operations);
            ASSERT_THAT(repeat.operation_times, Not(IsEmpty()));
            EXPECT_GT(std::ranges::min(repeat.operation_times), Seconds{});
            EXPECT_LE(std::ranges::max(repeat.operation_times), repeat.sample.wall);
        }
    }

    static void expect_every_verb(const std::string& options) {
        for (const char* verb : {"write", "read", "send"}) expect_delivery(verb + (" " + options));
    }

private:
    strict_nic::Fabric fabric_{{{.name = "hca0"}, {.name = "hca1"}}};
};

TEST_P(EveryTransport, DeliversAnySize) {
    for (const char* size : {"1", "48", "49", "4097", "64K", "200001"})
        expect_every_verb(fmt::format("-s {}", size));
}

TEST_P(EveryTransport, DeliversAtAnyDepthAndListLength) {
    for (const char* window : {"-t 1", "-t 2 --batch 2", "-t 7 --batch 5", "-t 16 --batch 1", "-t 5000"})
        expect_every_verb(fmt::format("-s 1000 {}", window));
}

TEST_P(EveryTransport, CyclesThroughItsMemory) { expect_every_verb("-s 1000 --span 3000 -t 8"); }

TEST_P(EveryTransport, SharesRequestsAmongQueuePairsAndThreads) {
    expect_every_verb("-s 3000 --qps 3");
    expect_every_verb("-s 3000 --qps 2 --threads 2");
}

TEST_P(EveryTransport, RunsSeveralPairsAndBothDirections) {
    expect_every_verb("-s 70000 --ranks 4");
    expect_every_verb("-s 70000 --pairs 0:1,1:0");
    expect_every_verb("-s 3000 --ranks 3 --pairs 2:1");
}

TEST_P(EveryTransport, WakesForCompletions) {
    if (!find_transport(GetParam()).has_events) {
        EXPECT_THROW(expect_delivery("write -s 1K --completion event"), UsageError);
        return;
    }
    expect_every_verb("-s 70000 -t 2 --completion event");
    expect_delivery("allreduce -s 100000 --ranks 3 --chunk 4K --completion event");
}

TEST_P(EveryTransport, SumsAnySizeOverAnyRanks) {
    for (const unsigned ranks : {2U, 3U, 5U})
        for (const char* size : {"4", "28", "300004"})
            for (const char* algorithm : {"ring", "naive-ring"})
                expect_delivery(fmt::format("allreduce -s {} --ranks {} --algo {}", size, ranks, algorithm));
}

TEST_P(EveryTransport, SumsUnderFewCredits) {
    for (const char* window : {"-t 1", "-t 2", "-t 3 --qps 2"})
        expect_delivery(fmt::format("allreduce -s 20004 --ranks 3 --chunk 512 {}", window));
}

INSTANTIATE_TEST_SUITE_P(Conformance, EveryTransport, testing::Values("verbs", "tcp", "shm"),
                         [](const auto& transport) { return transport.param; });

}  // namespace
}  // namespace wiregap
