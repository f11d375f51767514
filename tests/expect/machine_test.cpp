#include "expect/machine.hpp"

#include "expect/nccl.hpp"
#include "support/clusters.hpp"
#include "support/expect.hpp"

namespace wiregap {
namespace {

// `links(a, b)` join two GPUs directly.
Cluster board(const char* model, unsigned count, auto links) {
    Cluster cluster = with_gpus(local_cluster("shm", count), 16, Distance::system);
    std::vector<Gpu>& gpus = cluster.hosts[0].gpus;
    for (unsigned own = 0; own < count; ++own) {
        gpus[own].model = model;
        gpus[own].nvlink_rate = {25e9};
        for (unsigned other = 0; other < count; ++other)
            if (const unsigned between = own == other ? 0 : links(own, other); between != 0)
                gpus[own].all_nvlinks += gpus[own].nvlinks_to[gpus[other].address] = between;
    }
    return cluster;
}

ByteRate least_expected(const Machine& machine, Workload workload) {
    const Expectation expected = expect_of_nccl(machine, workload, 4096_MiB).value();
    return expected.low * expected.bus_factor.value_or(1);
}

TEST(Machine, WithNoSwitchASendHasOnlyTheLinksToItsPeer) {
    const Machine machine =
        machine_of(board("NVIDIA A100-SXM4-80GB", 4, [](unsigned, unsigned) { return 4U; }));
    EXPECT_EQ(machine.nvlinks.value().count, 12);
    EXPECT_LT(least_expected(machine, Workload::sendrecv), ByteRate{4 * 25e9});
    EXPECT_GT(least_expected(machine, Workload::allreduce), ByteRate{4 * 25e9});
}

TEST(Machine, GpusThatAreBridgedInGroupsMeetOnPcie) {
    for (const unsigned group : {2U, 4U})
        EXPECT_FALSE(machine_of(board("NVIDIA H200 NVL", 8,
                                      [=](unsigned own, unsigned other) {
                                          return own / group == other / group ? 6U : 0U;
                                      }))
                         .nvlinks)
            << group;
}

TEST(Machine, NvlsIsExpectedOnlyForTheArithmeticThatItHas) {
    for (const auto& [label, has_it] : {std::pair("float sum", true),
                                        {"bfloat16 max", true},
                                        {"int32 min", true},
                                        {"float max", false},
                                        {"half prod", false},
                                        {"half avg", false},
                                        {"uint8 sum", false}}) {
        Machine machine{.gpu = "H100", .gpus = 8, .nvlinks = nvlinks_of("H100")};
        machine.allow_for(label);
        EXPECT_EQ(machine.has_nvls(), has_it) << label;
    }
}

}  // namespace
}  // namespace wiregap
