#include "run/planner.hpp"

#include "run/conductor.hpp"
#include "run/repeats.hpp"
#include "support/clusters.hpp"
#include "support/expect.hpp"
#include "support/requests.hpp"

namespace wiregap {
namespace {

TEST(Planner, PairsCrossFromTheFirstHalfToTheSecond) {
    EXPECT_THAT(plan_of("write -s 1K", roce_cluster(2, 2, 2)).pairs, ElementsAre(Edge{0, 2}, Edge{1, 3}));
}

TEST(Planner, RanksTakeTheBestPortsInTurn) {
    Cluster cluster = roce_cluster(1, 3, 3);
    cluster.hosts[0].nics[1] = roce_nic("management", gigabits(25));
    for (const auto& [rank, device] : {std::pair(0U, "nic0"), {1, "nic2"}, {2, "nic0"}})
        EXPECT_EQ(default_device(cluster, rank), device);
}

TEST(Planner, ALongPipeGetsADeeperQueue) {
    const Cluster cluster = roce_cluster(2, 1, 1);
    const Request request = job_of("bench write").request;
    EXPECT_EQ(plan_for(request, cluster, cluster.devices(), 64_KiB).settings.depth, 128);
    EXPECT_EQ(plan_for(request, cluster, cluster.devices(), 64_KiB, {.pipe = 8_MiB}).settings.depth, 1024);
}

TEST(Planner, RefusesWhatDoesNotFitTheMemory) {
    Cluster cluster = roce_cluster(1, 2, 2);
    cluster.hosts[0].free_memory = 3072_MiB;
    check_memory(plan_of("write -s 1G", cluster), cluster);
    EXPECT_THAT(error_of<UsageError>([&] { check_memory(plan_of("allreduce -s 1G", cluster), cluster); }),
                HasSubstr("which has 3.00 GiB free"));
}

TEST(BenchCommand, LeadsBackToItsPlan) {
    Record record;
    record.cluster = roce_cluster(1, 4, 4);
    for (const char* line :
         {"write -s 64K", "read -s 8 -t 3 --batch 2 --completion event --mtu 512 --pairs 3:1",
          "send -s 2M --span 64M -q 2 --threads 3 --register each --inline off --relaxed-ordering off",
          "allreduce -s 4M --algo naive-ring", "allreduce -s 4M --chunk 8K -t 2", "sum -s 1M"}) {
        const Plan plan = plan_of(line, record.cluster);
        const std::string command = bench_command(plan, record);
        EXPECT_TRUE(plan_of(command.substr(sizeof "wiregap bench"), record.cluster) == plan) << command;
    }
}

TEST(BenchCommand, NamesOnlyWhatBenchWouldNotChoose) {
    Record record;
    record.cluster = roce_cluster(1, 2, 2);
    record.launch = "--ranks 2";
    Plan plan = plan_of("write -s 64K -t 128 --completion poll", record.cluster);
    plan.devices = {"nic1", "nic0"};
    EXPECT_EQ(bench_command(plan, record),
              "wiregap bench write --ranks 2 --transport verbs --device nic1,nic0 --size 64K");
}

TEST(Conductor, ACollectiveTakesAsLongAsItsSlowestRankAndPairsFromFirstPostToLastCompletion) {
    const Cluster cluster = roce_cluster(1, 4, 4);
    const auto ask = [](const Order& /*order*/) {
        const auto ran = [](double start, double end) {
            return Answer{
                .start = Seconds{start}, .end = Seconds{end}, .operation_times = {Seconds{end - start}}};
        };
        return std::vector{ran(10, 12), ran(11, 14), ran(10, 11), ran(10, 11)};
    };
    Conductor conductor(ask, cluster, Clock::now());
    EXPECT_EQ(conductor.repeat(plan_of("allreduce -s 1K", cluster), 1).sample.wall.count(), 3);
    EXPECT_EQ(conductor.repeat(plan_of("write -s 1K", cluster), 1).sample.wall.count(), 4);
}

}  // namespace
}  // namespace wiregap
