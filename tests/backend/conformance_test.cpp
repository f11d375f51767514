// The contract of a transport. Every repeat checks every byte that was received.
#include <fmt/format.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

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
            ASSERT_GT(repeat.timings.seconds.count, 0);
            EXPECT_GT(repeat.timings.seconds.min, 0);
            EXPECT_LE(repeat.timings.seconds.max, repeat.sample.wall.count() + 1e-9);
            EXPECT_EQ(repeat.route.has_value(),
                      find_transport(GetParam()).is_library || find_transport(GetParam()).has_providers);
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
    expect_delivery("pingpong -s 8 --completion event");
    expect_delivery("write -s 70000 --concurrency 2 --alternate --completion event");
    expect_delivery("allreduce -s 100000 --ranks 3 --chunk 4K --completion event");
}

TEST_P(EveryTransport, DeliversScatteredBlocks) {
    for (const char* layout : {"contiguous", "strided", "random"})
        expect_every_verb(fmt::format("-s 100 --blocks 7 --layout {} --span 5K -t 9 --batch 4", layout));
    expect_every_verb("-s 12 --blocks 600 --qps 2");
    expect_every_verb("-s 70000 --blocks 2 --batch 1");
}

TEST_P(EveryTransport, CountsWithAtomics) {
    if (!find_transport(GetParam()).has_atomics) {
        EXPECT_THROW(expect_delivery("fetch-add -s 8"), UsageError);
        return;
    }
    for (const char* verb : {"fetch-add", "compare-swap"})
        for (const char* options :
             {"", "--span 24 -t 7 --batch 3", "--span 8 --qps 2 --threads 2", "--span 80 --bidirectional"})
            expect_delivery(fmt::format("{} -s 8 {}", verb, options));
}

TEST_P(EveryTransport, AnswersEveryPing) {
    for (const char* options : {"-s 1", "-s 57", "-s 300000", "-s 8 --ranks 4"})
        expect_delivery(fmt::format("pingpong {}", options));
}

TEST_P(EveryTransport, KeepsOperationsOfAnySizeInFlight) {
    for (const char* verb : {"write", "read"})
        for (const char* load : {"-s 1 --concurrency 1", "-s 70000 --concurrency 4 --vary 100%",
                                 "-s 40 --concurrency 5 --threads 3 --alternate --vary 50% --span 1",
                                 "-s 256 --concurrency 2 --blocks 20 --alternate",
                                 "-s 9000 --concurrency 3 --threads 2 --bidirectional"})
            expect_delivery(fmt::format("{} {}", verb, load));
}

TEST_P(EveryTransport, NotifiesTheTarget) {
    if (!find_transport(GetParam()).has_notifications) {
        EXPECT_THROW(expect_delivery("write -s 1K --notify"), UsageError);
        return;
    }
    expect_every_verb("-s 256 --notify");
    expect_delivery("read -s 256 --blocks 2 --concurrency 1 --alternate --notify");
}

TEST_P(EveryTransport, DispatchesAndCombinesTokens) {
    for (const char* shape :
         {"--ranks 3", "--ranks 4 --nodes 2", "--ranks 4 --nodes 2 --mode low-latency --skew 2"})
        for (const char* phase : {"dispatch", "combine"})
            expect_delivery(
                fmt::format("moe --tokens 30 --hidden 1024 --chunk 20K {} --phase {}", shape, phase));
}

TEST_P(EveryTransport, RunsEveryCollectiveWithEveryAlgorithm) {
    unsigned trial = 0;
    for (auto workload = Workload::allreduce; workload != Workload::moe;
         workload = static_cast<Workload>(static_cast<int>(workload) + 1)) {
        for (const Algorithm algorithm : algorithms_of(workload)) {
            for (const char* shape : {"--ranks 3 -s 200004 -r 1", "--ranks 5 -s 29 --nodes 2"}) {
                ++trial;
                expect_delivery(fmt::format("{} --algo {} {} -d {} -o {} {}", name(workload), name(algorithm),
                                            shape, name(static_cast<Element>(trial % 7)),
                                            name(static_cast<Reduction>(trial / 2 % 4)),
                                            trial % 3 == 0 ? "--in-place" : ""));
            }
        }
    }
}

TEST_P(EveryTransport, SwapsLargeBuffersInPlace) {
    for (const char* workload :
         {"alltoall", "sendrecv", "allreduce --algo recursive-doubling", "allreduce --nodes 2"})
        expect_delivery(fmt::format("{} --in-place --ranks 4 -s 600000 --chunk 32K -t 1", workload));
}

TEST_P(EveryTransport, SumsUnderFewCredits) {
    for (const char* window : {"-t 1", "-t 2", "-t 3 --qps 2"})
        expect_delivery(fmt::format("allreduce -s 20004 --ranks 3 --chunk 512 {}", window));
}

// As some containers do.
void forbid_reading_other_processes() {
    std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{filter.size(), filter.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(SharedMemory, NeedsNoRightToReadAnotherRanksBuffers) {
    // The filter holds for that thread, and those that it starts.
    std::async(std::launch::async, [] {
        forbid_reading_other_processes();
        EXPECT_EQ(ThreadJob("allreduce --transport shm -s 1M --ranks 3").repeat(2).sample.operations, 2);
    }).get();
}

constexpr std::array built_transports{"verbs", "tcp", "shm", WIREGAP_LIBRARY_MODULES};

INSTANTIATE_TEST_SUITE_P(Conformance, EveryTransport, testing::ValuesIn(built_transports),
                         [](const auto& transport) { return transport.param; });

}  // namespace
}  // namespace wiregap
