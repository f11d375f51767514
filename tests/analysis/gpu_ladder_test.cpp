// The ladders to GPUs and disks, on simulated machines.
#include "support/gpu_machines.hpp"

namespace wiregap {
namespace {

// In GB/s, less the line coding and 20 bytes for each 512.
constexpr double pcie_payload(double gigatransfers, unsigned width = 16) {
    return gigatransfers * width / 8 * 128 / 130 * 512 / 532;
}

TEST(GpuLadder, GpuDirectAtTheRateOfHostMemoryIsHealthy) {
    const Diagnosis diagnosis = diagnosis_of("write --memory cuda", gpus_on_two_hosts(Distance::system),
                                             {.paths = on_gpus_by(DataPath::dma_buf)});
    EXPECT_EQ(diagnosis.verdict, Verdict::healthy) << diagnosis.summary;
}

TEST(GpuLadder, StagingIsChargedWhatItLosesBesideHostMemory) {
    Cluster cluster = gpus_on_two_hosts(Distance::one_switch);
    cluster.why_staged = "nvidia-peermem is missing";
    for (const char* workload : {"write", "allreduce"})
        expect_cause(diagnosis_of(workload, cluster,
                                  {.slowdown = on_gpus_slower(3), .paths = on_gpus_by(DataPath::staged)}),
                     Verdict::setup, "gdr-off", 3);
}

TEST(GpuLadder, SlowGpuDirectNeedsAWitness) {
    const Truth truth{.slowdown = on_gpus_slower(2), .paths = on_gpus_by(DataPath::peermem)};
    expect_cause(diagnosis_of("write", gpus_on_two_hosts(Distance::system), truth), Verdict::setup,
                 "nic-gpu-distance", 2);

    Cluster near = gpus_on_two_hosts(Distance::one_switch);
    expect_cause(diagnosis_of("write", near, truth), Verdict::inconclusive, "unexplained", 2);

    expect_cause(diagnosis_of("write", with_a_switch(near, true), truth), Verdict::setup, "acs-redirect", 2);
}

TEST(GpuLadder, ACopyIsHeldToItsLink) {
    const Diagnosis healthy = diagnosis_of("copy", one_gpu(), {.copies = {26e9}});
    EXPECT_EQ(healthy.verdict, Verdict::healthy) << healthy.summary;
    EXPECT_NEAR(healthy.reference.value().bytes_per_s / 1e9, pcie_payload(16), 0.01);
    expect_cause(diagnosis_of("copy", one_gpu(), {.copies = {10e9}}), Verdict::inconclusive, "unexplained",
                 pcie_payload(16) / 10);

    Cluster narrow = one_gpu();
    narrow.hosts[0].gpus[0].pcie[0].width = 4;
    expect_cause(diagnosis_of("copy", narrow, {.copies = {6.5e9}}), Verdict::setup, "pcie-link-limit", 4);
}

TEST(GpuLadder, PageableMemoryIsAChoice) {
    const Truth truth{.copies = {26e9}, .slowdown = [](const Plan& plan) {
                          return plan.copy.value().host == HostMemory::pageable ? 2.5 : 1;
                      }};
    expect_cause(diagnosis_of("copy --direction d2h --host-memory pageable", one_gpu(), truth),
                 Verdict::usage, "pageable-host-memory", 2.5);
}

TEST(GpuLadder, APeerCopyIsHeldToItsNvlinks) {
    Cluster cluster = with_nvlinks(gpus_of_a_node(16, Distance::system));
    const Diagnosis healthy =
        diagnosis_of("write", cluster, {.copies = {270e9}, .paths = on_gpus_by(DataPath::peer)});
    EXPECT_EQ(healthy.verdict, Verdict::healthy) << healthy.summary;
    EXPECT_EQ(healthy.reference, ByteRate{300e9});

    cluster.why_staged_in_node = "cuIpcOpenMemHandle fails";
    expect_cause(
        diagnosis_of("copy --peer 1", with_nvlinks(with_gpus(local_cluster("none", 2), 16, Distance::system)),
                     {.copies = {20e9}, .paths = on_gpus_by(DataPath::staged_in_node)}),
        Verdict::setup, "gpu-p2p-unavailable", 15);
    EXPECT_EQ(
        diagnosis_of("write", cluster, {.copies = {10e9}, .paths = on_gpus_by(DataPath::staged_in_node)})
            .cause,
        "gpu-p2p-unavailable");
}

TEST(GpuLadder, NcclOnPcieIsHeldToWhatPassesThroughTheCpu) {
    const auto verdict_at = [](ByteRate rate) {
        return diagnosis_of("allreduce --library nccl", gpus_of_a_node(8, Distance::system),
                            {.copies = rate, .paths = on_gpus_by(DataPath::staged_in_node)})
            .verdict;
    };
    EXPECT_EQ(verdict_at({8e9}), Verdict::healthy);
    EXPECT_EQ(verdict_at({2e9}), Verdict::inconclusive);
}

TEST(GpuLadder, ASettingIsAdvisedOnlyIfItWasFaster) {
    const auto diagnosed = [](double gain) {
        const auto slowdown = [=](const Plan& plan) {
            return plan.variables.contains("NCCL_P2P_LEVEL") ? 1 / gain : 1;
        };
        return diagnosis_of("allreduce --library nccl", gpus_of_a_node(16, Distance::system),
                            {.copies = {11e9}, .slowdown = slowdown});
    };
    expect_cause(diagnosed(1.6), Verdict::library, "library-tuning", 1.6);
    EXPECT_EQ(diagnosed(1.6).remedy, "Set NCCL_P2P_LEVEL=SYS. That was tried, and was 1.60 times as fast.");
    EXPECT_EQ(diagnosed(1.05).verdict, Verdict::healthy);
}

TEST(GpuLadder, LaunchesExplainNoMoreThanTheyTake) {
    const auto diagnosed = [](const std::string& line, double slower) {
        const auto slowdown = [=](const Plan& plan) {
            return is_collective(plan.workload) && plan.gpu ? slower : 1;
        };
        return diagnosis_of(line, gpus_on_two_hosts(Distance::one_switch),
                            {.slowdown = slowdown, .paths = on_gpus_by(DataPath::dma_buf)});
    };
    for (const char* line : {"allreduce", "moe"}) {
        EXPECT_EQ(diagnosed(line, 1.05).verdict, Verdict::healthy) << line;
        EXPECT_EQ(diagnosed(line, 30).cause, "unexplained") << line;
    }
}

TEST(DiskLadder, ADepthOfOneIsTheCauseAndTheSizeIsNot) {
    const Cluster cluster = with_a_file(local_cluster("none", 1));
    // A drive of 4 GB/s and 500,000 requests a second, each of which takes 80 us.
    const Truth truth{.copies = {4e9}, .slowdown = [](const Plan& plan) {
                          const Seconds request{std::max(2e-6, 80e-6 / plan.settings.depth)};
                          return std::max(1.0, request / (plan.size / ByteRate{4e9}));
                      }};
    expect_cause(diagnosis_of("disk-read --size 4K --depth 1", cluster, truth), Verdict::usage,
                 "shallow-queue", 40);
    const Diagnosis large = diagnosis_of("disk-read --size 5M", cluster, truth);
    EXPECT_EQ(large.verdict, Verdict::healthy);
    EXPECT_THAT(large.summary, testing::StartsWith("No ceiling is known for the drive"));
}

TEST(DiskLadder, CompatibilityModeIsNamedOnlyWhereCuFileTookIt) {
    const Cluster cluster = with_a_file(one_gpu());
    Truth truth{.copies = {6e9}, .slowdown = on_gpus_slower(2), .paths = on_gpus_by(DataPath::gds_compat)};
    expect_cause(diagnosis_of("disk-read --engine cufile-batch", cluster, truth), Verdict::setup,
                 "gds-compat-mode", 2);
    truth.paths = on_gpus_by(DataPath::gds);
    expect_cause(diagnosis_of("disk-read --engine cufile-batch", cluster, truth), Verdict::library,
                 "library-overhead", 2);
}

}  // namespace
}  // namespace wiregap
