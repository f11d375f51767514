#include "support/clusters.hpp"
#include "support/expect.hpp"
#include "support/simulation.hpp"

namespace wiregap {
namespace {

Measurement benched(const std::string& line, unsigned ranks = 2) {
    return simulate("bench " + line, roce_cluster(ranks, 1, 1)).record.measurements.at(0);
}

TEST(Bench, TimesExactlyTheIterationsAskedForAndWarmsUpApart) {
    for (const std::uint64_t iterations : {1U, 7U, 100'003U}) {
        const Measurement measurement = benched("write -w 11 -n " + std::to_string(iterations));
        EXPECT_EQ(measurement.total().operations, iterations);
        EXPECT_EQ(measurement.warmup.operations, 11);
    }
}

TEST(Bench, KeepsItsDurationWithAFewRepeatsHoweverLong) {
    for (const int seconds : {1, 60, 86400}) {
        const Measurement measurement = benched("write -D " + std::to_string(seconds));
        EXPECT_NEAR(measurement.total().wall.count() / seconds, 1, 0.05);
        EXPECT_LE(measurement.samples.size(), 11);
    }
}

TEST(Bench, TellsBusBytesFromWireBytes) {
    const Measurement naive = benched("allreduce --algo naive-ring -s 64M", 8);
    EXPECT_DOUBLE_EQ(naive.bus_factor, 1.75);
    EXPECT_DOUBLE_EQ(naive.wire_factor, 7);
    EXPECT_NEAR(naive.rate() / naive.ceiling.value(), 1, 0.001);
}

}  // namespace
}  // namespace wiregap
