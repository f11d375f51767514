// What real clusters have and one machine with Soft-RoCE does not.
#include "verbs/fixture.hpp"

namespace wiregap {
namespace {

using Keys = std::vector<std::uint16_t>;

class OnClusters : public Verbs {
protected:
    void plug_partitions(Keys first, Keys second) {
        plug({{.name = "hca0", .pkeys = std::move(first)}, {.name = "hca1", .pkeys = std::move(second)}});
    }

    // Two hosts with two rails each.
    static void as_two_hosts(unsigned rank, Answer& survey) {
        Host& host = survey.host.value();
        host.name = host.network = "host" + std::to_string(rank / 2);
    }
};

TEST_F(OnClusters, AGidOfAnotherNamespaceIsNotChosen) {
    // Both claim loopback's index, as the interfaces of two pods may.
    plug_roce({{"::ffff:198.51.100.6", true, 1}, {"::ffff:127.0.0.1", true, 1}},
              {{"::ffff:198.51.100.7", true, 1}, {"::ffff:127.0.0.1", true, 1}});
    EXPECT_THAT(run("write -s 1K").gid_indices, ElementsAre(1));
}

TEST_F(OnClusters, ThePartitionIsOneOfFullMembers) {
    plug_partitions({0x7fff, 0x8005}, {0x7fff, 0x8009, 0, 0x8005});
    EXPECT_THAT(run("write -s 1K").pkey_indices, ElementsAre(1, 3));
    plug_partitions({0xffff, 0x8005}, {0xffff, 0x8005});
    EXPECT_THAT(run("allreduce -s 1K").pkey_indices, ElementsAre(0));
    plug_partitions({0x7fff}, {0xffff});
    EXPECT_THAT(run("read -s 1K").pkey_indices, ElementsAre(0));
}

TEST_F(OnClusters, ANamedPartitionIsUsedOrThoseThatExistAreListed) {
    plug_partitions({0xffff, 0x8005}, {0xffff, 0, 0x8005});
    EXPECT_THAT(run("write -s 1K --pkey 0x5").pkey_indices, ElementsAre(1, 2));
    EXPECT_THAT(error_of<UsageError>([&] { run("write -s 1K --pkey 8006"); }),
                HasSubstr("it has 0xffff (full), 0x8005 (full)"));
    plug_partitions({0x7fff}, {0x7fff});
    EXPECT_THAT(error_of<RunError>([&] { run("write -s 1K"); }), HasSubstr("share no partition"));
}

TEST_F(OnClusters, CollectivesKeepToRailsThatAreApart) {
    for (const char* line : {"allgather", "alltoall", "broadcast", "sendrecv", "allreduce --algo ring",
                             "reduce --shared-memory off", "write --pairs 0:3"}) {
        plug({{.name = "hca0"}, {.name = "hca1", .rail = 1}});
        ThreadJob job(std::string(line) + " -s 64K --ranks 4 --timeout 4s", as_two_hosts);
        job.repeat(2);
        EXPECT_THAT(job.notes(), Contains(HasSubstr("both reach their own rails"))) << line;
    }
}

TEST_F(OnClusters, RailsThatMeetOrAreNotCrossedKeepTheirRanks) {
    for (const auto& [line, rail] : {std::pair("allgather", 0U), {"allreduce --algo two-level", 1U}}) {
        plug({{.name = "hca0"}, {.name = "hca1", .rail = rail}});
        ThreadJob job(std::string(line) + " -s 64K --ranks 4", as_two_hosts);
        job.repeat(2);
        EXPECT_THAT(job.plan().devices, ElementsAre("hca0", "hca1", "hca0", "hca1")) << line;
    }
}

TEST_F(OnClusters, TheNicGivesUpBeforeTheRankDoes) {
    plug();
    ThreadJob job("allreduce -s 1K");
    job.repeat(1);
    EXPECT_LT(retry_time(job.plan().settings) * (fabric->statistics().retries + 1), Request().timeout);
}

TEST_F(OnClusters, OpenPlansShareTheLimitOnLockedMemory) {
    plug({{.name = "hca0", .lockable = (6_MiB).count}, {.name = "hca1", .lockable = (6_MiB).count}});
    ThreadJob job("write -s 4K --span 4M",
                  [](unsigned /*rank*/, Answer& survey) { survey.rank.lockable = 6_MiB; });
    for (Plan plan = job.plan(); plan.seed < 4; ++plan.seed) EXPECT_EQ(job.repeat(plan).sample.operations, 1);
}

TEST_F(OnClusters, ALargePayloadCanBeRoutedAdaptively) {
    plug();
    for (const char* line : {"allreduce -s 1M", "write -s 64K", "pingpong -s 64K"})
        EXPECT_LE(run(line).largest_with_immediate, 8) << line;
    EXPECT_EQ(run("pingpong -s 4K").largest_with_immediate, 4096);
}

TEST_F(OnClusters, EceIsUsedWhereBothEndsOfferTheSame) {
    for (const auto& [second, enhanced] : {std::pair(0x30000002U, 2U), {0x30000000U, 0U}, {0U, 0U}}) {
        plug({{.name = "hca0", .ece = 0x30000002}, {.name = "hca1", .ece = second}});
        EXPECT_EQ(run("write -s 1K").enhanced, enhanced);
    }
}

}  // namespace
}  // namespace wiregap
