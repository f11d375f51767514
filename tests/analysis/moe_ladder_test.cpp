#include "plan/rails.hpp"
#include "readers/saved.hpp"
#include "support/diagnoses.hpp"

namespace wiregap {
namespace {

constexpr const char* small_moe = "moe --tokens 256 ";

std::optional<Finding> finding_on(const Record& record, const std::string& rule) {
    const auto found = std::ranges::find(record.findings, rule, &Finding::rule);
    return found == record.findings.end() ? std::nullopt : std::optional(*found);
}

TEST(MoeLadder, IsHealthyWithANicForEachRank) {
    for (const std::string options : {"", "--phase combine", "--mode low-latency", "--skew 2"})
        EXPECT_EQ(name(diagnosis_of(small_moe + options, roce_cluster(2, 4, 4)).verdict), "healthy")
            << options;
}

TEST(MoeLadder, FindsRanksOnOneNicAndPrintsTheMapping) {
    Cluster cluster = roce_cluster(2, 4, 4);
    for (Rank& rank : cluster.ranks) rank.device = "nic0";
    const Diagnosis diagnosis = diagnosis_of(small_moe, cluster);
    expect_cause(diagnosis, Verdict::setup, "ranks-share-one-nic", 4);
    EXPECT_THAT(diagnosis.remedy, HasSubstr("nic0,nic1,nic2,nic3,nic0,nic1,nic2,nic3"));
}

TEST(MoeLadder, HalfTheNicsAreANoteWithTheFigureToExpect) {
    const Record record =
        simulate("diagnose moe --tokens 256", roce_cluster(2, 4, 8, gigabits(400)), {.port = gigabits(400)})
            .record;
    EXPECT_EQ(name(record.diagnosis.value().verdict), "healthy");
    const Finding finding = finding_on(record, "too-few-nics").value();
    EXPECT_EQ(finding.severity, Severity::note);
    // Half of 49 GB/s crosses for each rank, and DeepEP counts twice that, without the 1% of routing.
    EXPECT_THAT(finding.evidence, HasSubstr("These NICs allow 48.3 GB/s"));
}

TEST(MoeLadder, BlamesHotExpertsInLowLatencyMode) {
    const Diagnosis diagnosis = diagnosis_of("moe --mode low-latency --skew 1", roce_cluster(2, 4, 4));
    EXPECT_EQ(std::pair(diagnosis.verdict, diagnosis.cause.value_or("")),
              std::pair(Verdict::usage, std::string("hot-experts")));
    EXPECT_THAT(step_of(diagnosis, "hot-experts").ranks, ElementsAre(0));
}

TEST(MoeLadder, NamesTheHotNodeWhereTokensAreRelayed) {
    const Diagnosis diagnosis = diagnosis_of("moe --tokens 256 --skew 1", roce_cluster(8, 2, 2));
    EXPECT_EQ(diagnosis.cause, "hot-experts");
    EXPECT_THAT(step_of(diagnosis, "hot-experts").ranks, ElementsAre(0, 1));
}

TEST(MoeLadder, ASlowCoreOrAKernelLaunchIsNoFaultOfTheFabric) {
    const auto slowdown = [](const Plan& plan) { return plan.moe ? 2 : 1; };
    const Cluster cluster = with_gpus(roce_cluster(2, 4, 4), 32, Distance::one_switch);
    EXPECT_EQ(name(diagnosis_of("moe --tokens 256 --memory cuda", cluster, {.slowdown = slowdown}).verdict),
              "healthy");
    const Diagnosis diagnosis = diagnosis_of(small_moe, roce_cluster(2, 4, 4), {.copies = {3e9}});
    EXPECT_EQ(name(diagnosis.verdict), "healthy") << diagnosis.summary;
    EXPECT_GT(step_of(diagnosis, "copy-rate").factor, 2);
}

TEST(MoeLadder, FindsANicOfAnotherKindButCallsOneOfTheSameKindSlow) {
    Cluster cluster = roce_cluster(2, 4, 4);
    const Truth truth{.slow_ports = {{"nic2", gigabits(25)}}};
    EXPECT_EQ(diagnosis_of(small_moe, cluster, truth).cause, "link-rate-low");
    for (Host& host : cluster.hosts) host.nics[2].model = "another";
    expect_cause(diagnosis_of(small_moe, cluster, truth), Verdict::setup, "mixed-or-mismatched-nics", 4);
}

TEST(MoeLadder, FindsANodeWithFewerNics) {
    Cluster cluster = roce_cluster(2, 4, 4);
    cluster.hosts[1].nics.resize(2);
    for (unsigned rank = 4; rank < 8; ++rank) cluster.ranks[rank].device = default_device(cluster, rank);
    expect_cause(diagnosis_of(small_moe, cluster), Verdict::setup, "mixed-or-mismatched-nics", 2);
}

TEST(MoeLadder, FindsAChunkThatIsTooSmall) {
    const Diagnosis diagnosis = diagnosis_of("moe --hidden 512 --chunk 512", roce_cluster(2, 2, 2));
    EXPECT_EQ(diagnosis.cause, "chunk-size");
    EXPECT_THAT(diagnosis.command,
                AllOf(HasSubstr("bench moe"), HasSubstr("--hidden 512"), Not(HasSubstr("--chunk"))));
}

TEST(MoeBench, ItsCeilingFollowsFromTheNicsAndItsRecordOpensWhole) {
    for (const unsigned nics : {1U, 2U, 4U}) {
        const Record record =
            simulate("bench moe --tokens 64 --experts 8 --chunk 64K:256K", roce_cluster(2, nics, 4)).record;
        const Measurement& combine = record.measurements.back();
        // Every token crosses, and counts once more for its own node.
        EXPECT_NEAR(combine.ceiling.value().bytes_per_s / (2 * 12.5e9 * 4096 / 4178 * nics / 4), 1, 0.001);
        EXPECT_EQ(combine.wire_factor, 0.5);
        EXPECT_EQ(combine.nvl_factor, 4);
        EXPECT_EQ(combine.ports.size(), 2 * nics);
        EXPECT_EQ(record.best_chunks.size(), 2);
        const Record opened = open_record(to_json_text(record));
        EXPECT_EQ(opened.measurements.back().plan, combine.plan);
        EXPECT_EQ(opened.measurements.back().ports.back().sent, Bytes{64UL * 14336 * 4 / nics});
    }
}

Cluster striped_cluster(unsigned ranks_a_host) {
    Cluster cluster = roce_cluster(2, 4, ranks_a_host);
    assign_rails(cluster, std::vector<std::vector<std::string>>(cluster.ranks.size()), 2);
    return cluster;
}

TEST(Rails, GainOnlyWhatIdlePortsGive) {
    for (const std::string workload : {"write", "allreduce", small_moe}) {
        for (const auto& [ranks, gain] : {std::pair(1U, 2.0), {2U, 2.0}, {4U, 1.0}}) {
            const Diagnosis striped = diagnosis_of(workload + " --rails 2", striped_cluster(ranks));
            EXPECT_EQ(name(striped.verdict), "healthy") << workload << ranks << striped.summary;
            EXPECT_NEAR(
                striped.achieved.value() / diagnosis_of(workload, roce_cluster(2, 4, ranks)).achieved.value(),
                gain, 0.02);
        }
    }
}

TEST(Rails, ASlowerRailHoldsBackTheStripes) {
    Cluster cluster = striped_cluster(1);
    for (Host& host : cluster.hosts) host.nics[1].ports[0].rate = gigabits(50);
    expect_cause(diagnosis_of("write --rails 2", cluster, {.slow_ports = {{"nic1", gigabits(50)}}}),
                 Verdict::setup, "mixed-or-mismatched-nics", 2);
}

TEST(Rails, ShortEdgesGoWholeOverDifferentRails) {
    const Record record = simulate("bench alltoall --size 4K --rails 2", striped_cluster(2)).record;
    for (const PortUse& port : record.measurements[0].ports) EXPECT_EQ(port.sent, 1_KiB);
    EXPECT_EQ(traffic_of(record.measurements[0].plan).size(), 8);
}

TEST(Rails, TwoRanksOfOneHostNeverHaveOnePortOnTheSameRail) {
    for (unsigned rails = 2; rails <= 4; ++rails) {
        const auto lists = default_rails(roce_cluster(1, 4, 2), rails);
        for (unsigned rail = 0; rail < rails; ++rail) EXPECT_NE(lists[0].at(rail), lists[1].at(rail));
    }
}

TEST(Rails, AFewTokensAreCutEvenly) {
    const Record record =
        simulate("bench moe --tokens 8 --experts 8 --hidden 1024 --rails 2", striped_cluster(1)).record;
    for (const PortUse& port : record.measurements[0].ports)
        EXPECT_EQ(port.sent, Bytes{port.ranks.size() * 4 * 1136});
}

TEST(Rails, TakeTheNamedPortsInARowAndRefuseTooFew) {
    Cluster cluster = roce_cluster(1, 4, 3);
    const std::vector<std::vector<std::string>> named(3, {"nic0", "nic1", "nic2", "nic3"});
    assign_rails(cluster, named, 2);
    EXPECT_THAT(cluster.devices(), ElementsAre("nic0", "nic2", "nic1"));
    EXPECT_THAT(cluster.ranks[2].more_rails, ElementsAre("nic0"));
    EXPECT_THAT(error_of<UsageError>([&] { assign_rails(cluster, named, 5); }),
                HasSubstr("rank 0 has only nic0,nic1,nic2,nic3"));
}

}  // namespace
}  // namespace wiregap
