#include "expect/nccl.hpp"

#include <gmock/gmock.h>

#include "base/strings.hpp"

namespace wiregap {
namespace {

Machine machine_in(const Published& row) {
    Machine machine{.gpu = row.gpu, .nodes = row.nodes, .gpus = row.gpus, .nvlinks = nvlinks_of(row.gpu)};
    if (row.nics == 0) machine.nodes_on_nvlink = row.nodes;
    if (row.nics != 0) machine.add_ports(row.nics, {row.gigabits * 1e9}, Framing::rdma);
    if (contains(row.gpu, "RTX"))
        std::tie(machine.pcie, machine.farthest) = std::pair(ByteRate{63e9}, Distance::system);
    return machine;
}

TEST(NcclModel, EveryPublishedFigureLiesInItsRange) {
    for (const Published& row : published_figures()) {
        const Expectation expected = expect_of_nccl(machine_in(row), row.workload, row.size).value();
        const ByteRate rate = row.bus / expected.bus_factor.value();
        SCOPED_TRACE(expected.machine + ", " + row.source);
        EXPECT_LE(expected.low.bytes_per_s, rate.bytes_per_s);
        EXPECT_LE(rate.bytes_per_s, expected.high.bytes_per_s);
        EXPECT_LE(expected.high.bytes_per_s, expected.ceiling.bytes_per_s);
    }
}

TEST(NcclModel, AnAllGatherUsesEveryRail) {
    const Published pair{"H100", 2, 8, 8, 400, Workload::allgather, 8192_MiB, {}, ""};
    const Expectation expected = expect_of_nccl(machine_in(pair), pair.workload, pair.size).value();
    EXPECT_GT(expected.low * expected.bus_factor.value(), ByteRate{280e9});
    EXPECT_GT(expected.high * expected.bus_factor.value(), ByteRate{370e9});
}

TEST(NcclModel, WithoutTheRateOfALinkNothingIsExpected) {
    EXPECT_FALSE(expect_of_nccl({.gpu = "H100", .nodes = 2, .gpus = 8, .nvlinks = nvlinks_of("H100")},
                                Workload::allreduce, 1024_MiB));
    EXPECT_FALSE(expect_of_nccl({.gpu = "L40S", .gpus = 8}, Workload::allreduce, 1024_MiB));
}

}  // namespace
}  // namespace wiregap
